/* An NSS module that resolves every name to the IPv4 address ADDRESS. It simulates those of VPNs and mDNS. */
#include <arpa/inet.h>
#include <netdb.h>
#include <nss.h>

enum nss_status _nss_fake_gethostbyname2_r(const char *name, int family, struct hostent *host,
                                              char *buffer, size_t size, int *error, int *host_error) {
  static struct in_addr address;
  static char *addresses[] = {(char *)&address, NULL};

  if (family != AF_INET) {
    *host_error = HOST_NOT_FOUND;
    return NSS_STATUS_NOTFOUND;
  }
  inet_aton(ADDRESS, &address);
  *host = (struct hostent){(char *)name, addresses + 1, AF_INET, sizeof address, addresses};
  return NSS_STATUS_SUCCESS;
}
