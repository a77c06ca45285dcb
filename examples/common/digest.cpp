#include "digest.hpp"

#include <openssl/evp.h>

#include <array>
#include <fstream>
#include <memory>
#include <span>
#include <stdexcept>

namespace common {

std::string digest(const char* algorithm, std::string_view bytes,
                   const std::filesystem::path& file) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestInit(state.get(), EVP_get_digestbyname(algorithm)) != 1)
    throw std::runtime_error(std::string("OpenSSL lacks the hash ") + algorithm + ".");
  EVP_DigestUpdate(state.get(), bytes.data(), bytes.size());
  if (!file.empty()) {
    std::ifstream stream(file, std::ios::binary);
    std::string block(1 << 18, 0);
    while (stream.read(block.data(), std::ssize(block)) || stream.gcount() > 0)
      EVP_DigestUpdate(state.get(), block.data(), static_cast<std::size_t>(stream.gcount()));
    if (!stream.eof()) throw std::runtime_error("'" + file.string() + "' cannot be read.");
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  EVP_DigestFinal(state.get(), hash.data(), &size);
  std::string text;
  for (const unsigned char byte : std::span(hash).first(size))
    for (const int digit : {byte / 16, byte % 16}) text += "0123456789abcdef"[digit];
  return text;
}

}  // namespace common
