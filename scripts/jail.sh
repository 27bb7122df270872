# shellcheck shell=bash
# A bare system in a folder, for scripts that have sourced common.sh and set $jail, $user and $settings.
# shellcheck disable=SC2154

# Makes $jail a bare Debian 13, with a copy of the working tree in /tinyrt.
make_jail() { # [DEBOOTSTRAP ARGUMENT...]
  local mirror
  if [[ ! -f $jail/ready ]]; then
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ -n $mirror ]] || fail "apt knows no Debian mirror. Run apt-get update."
    rm -rf "$jail"
    mkdir -p "$jail"
    debootstrap --variant=minbase "$@" trixie "$jail" "$mirror"
    touch "$jail/ready"
  fi
  cp /etc/ssl/certs/ca-certificates.crt "$jail/certificates.crt" # It trusts whom this system trusts.
  mkdir -p "$jail/tinyrt"
  git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null --files-from - -c | tar -C "$jail/tinyrt" -x
}

# Runs a command in $jail as $user, with the variables in $settings. The mounts end with it.
inside() {
  # shellcheck disable=SC2016
  unshare --mount sh -c 'for m in dev proc sys; do mount --rbind "/$m" "$0/$m" || exit; done; exec "$@"' "$jail" \
    chroot --userspec "$user" "$jail" env --ignore-environment --chdir /tinyrt HOME=/tmp LANG=C.UTF-8 \
    PATH=/usr/sbin:/usr/bin "CMAKE_BUILD_PARALLEL_LEVEL=$jobs" "${settings[@]}" "$@"
}
