// Preloaded into the servers of a run, to cut them off from each other. network.rs writes the table.
//
// Every connection between two servers has one that made it, so it is enough to act there. While the two are on
// different sides, what either sends is dropped in silence. Afterwards a connection that has lost data is reset.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define PORTS 65536
#define REAL(name) \
    static __typeof__(name) *real; \
    if (!real) real = dlsym(RTLD_NEXT, #name)

// By port. A server on side 0 reaches all others.
static volatile struct {
    int32_t listener[PORTS];
    uint8_t side[PORTS];
} *table;

static uint16_t own_port;
// By file descriptor, for the connections that this process has made.
static struct {
    uint16_t port;
    bool has_lost_data;
} peers[PORTS];

__attribute__((constructor)) static void map_table(void) {
    int file = open(getenv("FERRISSON_NETWORK_TABLE"), O_RDWR);
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (table == MAP_FAILED) abort();
    close(file);
}

// The port is at the same place in both kinds of address.
static uint16_t port_of(const struct sockaddr *address) {
    bool is_ip = address && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
    return is_ip ? ntohs(((const struct sockaddr_in *)address)->sin_port) : 0;
}

static bool is_cut_off(uint16_t port) {
    uint8_t here = table->side[own_port], there = table->side[port];
    return here && there && here != there;
}

enum Path { OPEN, DROPPING, RESET };

static enum Path path_of(int file) {
    if (file < 0 || file >= PORTS || !peers[file].port) return OPEN;
    if (is_cut_off(peers[file].port)) {
        peers[file].has_lost_data = true;
        return DROPPING;
    }
    return peers[file].has_lost_data ? RESET : OPEN;
}

static ssize_t fail(int error) {
    errno = error;
    return -1;
}

static ssize_t received(int file, ssize_t length) {
    int error = errno;
    enum Path path = path_of(file);
    errno = error;
    // A hang-up is let through, since a closed socket would be readable for ever.
    return path == RESET ? fail(ECONNRESET) : path == DROPPING && length > 0 ? fail(EAGAIN) : length;
}

#define SENT(file, length, call) \
    enum Path path = path_of(file); \
    return path == OPEN ? call : path == DROPPING ? (ssize_t)(length) : fail(ECONNRESET)

int bind(int file, __CONST_SOCKADDR_ARG address, socklen_t length) {
    REAL(bind);
    uint16_t port = port_of(address.__sockaddr__);
    if (port) table->listener[own_port = port] = getpid();
    return real(file, address, length);
}

int connect(int file, __CONST_SOCKADDR_ARG address, socklen_t length) {
    REAL(connect);
    uint16_t port = port_of(address.__sockaddr__);
    if (is_cut_off(port)) return fail(EHOSTUNREACH);
    if (file >= 0 && file < PORTS) peers[file].port = port, peers[file].has_lost_data = false;
    return real(file, address, length);
}

int close(int file) {
    REAL(close);
    if (file >= 0 && file < PORTS) peers[file].port = 0;
    return real(file);
}

ssize_t read(int file, void *buffer, size_t length) {
    REAL(read);
    return received(file, real(file, buffer, length));
}

ssize_t recv(int file, void *buffer, size_t length, int flags) {
    REAL(recv);
    return received(file, real(file, buffer, length, flags));
}

ssize_t write(int file, const void *buffer, size_t length) {
    REAL(write);
    SENT(file, length, real(file, buffer, length));
}

ssize_t send(int file, const void *buffer, size_t length, int flags) {
    REAL(send);
    SENT(file, length, real(file, buffer, length, flags));
}

ssize_t writev(int file, const struct iovec *parts, int count) {
    REAL(writev);
    size_t length = 0;
    for (int index = 0; index < count; index++) length += parts[index].iov_len;
    SENT(file, length, real(file, parts, count));
}
