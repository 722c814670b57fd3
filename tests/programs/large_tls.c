/* Needs static TLS, as jemalloc and the sanitizers do. */
#ifndef ALIGNMENT
#define ALIGNMENT 8
#endif

static _Alignas(ALIGNMENT)
    __attribute__((tls_model("initial-exec"))) __thread volatile char storage[BYTES];

__attribute__((constructor)) static void use_storage(void) { storage[BYTES - 1] = 1; }
