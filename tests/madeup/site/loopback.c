/* Preloaded into every process that a test starts. It does for C code, such as libcurl's, what
 * sitecustomize.py does for Python: no real name is looked up, and no real host is reached. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int leaves_loopback(const struct sockaddr *to) {
    if (to && to->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)to)->sin_addr.s_addr) >> 24 != 127;
    if (to && to->sa_family == AF_INET6) {
        const struct in6_addr *address = &((const struct sockaddr_in6 *)to)->sin6_addr;
        if (IN6_IS_ADDR_V4MAPPED(address))
            return address->s6_addr[12] != 127;
        return !IN6_IS_ADDR_LOOPBACK(address);
    }
    return 0;
}

/* Chromium connects a UDP socket only to learn whether there is a route, so that merely fails. */
static int refuse(int socket, const struct sockaddr *to, socklen_t length) {
    int type = 0;
    socklen_t size = sizeof type;
    char host[NI_MAXHOST] = "";
    getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size);
    if (type == SOCK_STREAM) {
        getnameinfo(to, length, host, sizeof host, NULL, 0, NI_NUMERICHOST);
        dprintf(STDERR_FILENO, "a test tried to reach %s\n", host);
        _exit(99);
    }
    errno = ENETUNREACH;
    return -1;
}

int connect(int socket, const struct sockaddr *to, socklen_t length) {
    return leaves_loopback(to) ? refuse(socket, to, length) : NEXT(connect)(socket, to, length);
}

ssize_t sendto(int socket, const void *data, size_t size, int flags, const struct sockaddr *to,
               socklen_t length) {
    if (leaves_loopback(to))
        return refuse(socket, to, length);
    return NEXT(sendto)(socket, data, size, flags, to, length);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    struct addrinfo numeric = {0};
    if (hints)
        numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    if (name && strcmp(name, "localhost") == 0)
        name = "127.0.0.1";
    return NEXT(getaddrinfo)(name, service, &numeric, found);
}
