#include "links/link_contract.h"
#include "links/shm/shm_link.h"

std::unique_ptr<hcomd::Link> hcomd::test::makeLink(const LinkHost& host) {
  return std::make_unique<ShmLink>(host);
}
