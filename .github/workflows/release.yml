# On a tag such as v0.2.0: builds and checks the wheels and archives, and publishes them.
# PyPI must first be told to trust this workflow, in the environment "pypi".
name: Release
on:
  push:
    tags: ["v*"]
permissions: {}

jobs:
  package:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --privileged # For the bare root of scripts/test-package.
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the project's version
        run: grep -F "project(tinyrt VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: scripts/package
      - run: scripts/test-package
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  publish:
    needs: package
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist/
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
      - run: mkdir wheels && cp dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels/
