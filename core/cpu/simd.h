#pragma once

// Compiles a function once for each instruction set. The loader picks the best that the processor has.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define LAMINA_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define LAMINA_VECTORISED
#endif
