/* Needs static TLS, as jemalloc and the sanitizers do. */
static __attribute__((tls_model("initial-exec"))) __thread volatile char storage[BYTES];

__attribute__((constructor)) static void use_storage(void) { storage[BYTES - 1] = 1; }
