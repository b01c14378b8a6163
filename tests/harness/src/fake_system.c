/* Preloaded into a test's process, so that the test can suspend the machine and change what a host name leads to.
 * fake_system.rs gives it its orders, as files in the folder that FERRISSON_TEST_SYSTEM names. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static void path_of(const char *file, char path[static 4096]) {
    snprintf(path, 4096, "%s/%s", getenv("FERRISSON_TEST_SYSTEM"), file);
}

/* The size of the file `suspended` is the seconds spent in suspension, which CLOCK_MONOTONIC does not count. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    if (clock == CLOCK_BOOTTIME) {
        char path[4096];
        struct stat file;
        path_of("suspended", path);
        if (stat(path, &file) == 0) time->tv_sec += file.st_size;
    }
    return result;
}

/* Each line of the file `answers` is one answer for "server.test", a list of addresses. They are given in turn. */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **list) {
    static unsigned lookups;
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **) =
        dlsym(RTLD_NEXT, "getaddrinfo");
    if (!host || strcmp(host, "server.test") != 0) return real(host, service, hints, list);

    char path[4096], lines[8][256], *rest;
    unsigned count = 0;
    path_of("answers", path);
    FILE *file = fopen(path, "r");
    while (file && count < 8 && fgets(lines[count], sizeof lines[0], file)) count++;
    if (file) fclose(file);
    if (count == 0) return EAI_AGAIN;

    char *line = lines[__atomic_fetch_add(&lookups, 1, __ATOMIC_SEQ_CST) % count];
    for (char *address = strtok_r(line, " \n", &rest); address; address = strtok_r(NULL, " \n", &rest)) {
        int result = real(address, service, hints, list);
        if (result != 0) return result;
        while (*list) list = &(*list)->ai_next;
    }
    return 0;
}
