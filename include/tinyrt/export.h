/* Marks the symbols that tinyrt's libraries export. Everything else in them is hidden. */
#ifndef TINYRT_EXPORT_H_
#define TINYRT_EXPORT_H_

#ifdef _WIN32
#define TINYRT_EXPORT __declspec(dllexport)
#else
#define TINYRT_EXPORT __attribute__((visibility("default")))
#endif

/* The inline namespace of the C++ API. Its structs grow from release to release, so a C++ program
 * must be compiled again for each. This name then changes, and an old binary fails to load for want
 * of a symbol rather than misreading a struct. The C API and plugins keep working without a new
 * build. */
#define TINYRT_CXX_ABI v2

/* Only functions are exported, and a DLL's functions can be called without being marked. */
#if defined(TINYRT_BUILDING) || !defined(_WIN32)
#define TINYRT_API TINYRT_EXPORT
#else
#define TINYRT_API
#endif

#if defined(TINYRT_BUILDING_DATA) || !defined(_WIN32)
#define TINYRT_DATA_API TINYRT_EXPORT
#else
#define TINYRT_DATA_API
#endif

#endif /* TINYRT_EXPORT_H_ */
