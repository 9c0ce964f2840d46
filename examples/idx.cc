#include "idx.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include <fmt/format.h>
#include <zlib.h>

#include "bad_file.h"

namespace anydnn::examples {
namespace {

// zlib passes a file that is not gzipped through as it is.
class Stream {
 public:
  explicit Stream(const std::filesystem::path& path) : path_(path), file_(gzopen(path.c_str(), "rb")) {
    if (file_ == nullptr) bad_file(path, "cannot open it: {}.", std::generic_category().message(errno));
  }

  // Fewer than `count` only at the end. Memory grows with what arrives, not with what a header claims.
  std::vector<uint8_t> read(int64_t count) {
    constexpr int64_t chunk = 1 << 20;
    std::vector<uint8_t> bytes;
    while (std::ssize(bytes) < count && gzeof(file_.get()) == 0) {
      const size_t before = bytes.size();
      bytes.resize(before + static_cast<size_t>(std::min(chunk, count - std::ssize(bytes))));
      const size_t got = gzfread(bytes.data() + before, 1, bytes.size() - before, file_.get());
      check_status();
      bytes.resize(before + got);
    }
    return bytes;
  }

  uint32_t read_header_word() {
    const std::vector<uint8_t> bytes = read(4);
    if (bytes.size() < 4) bad_file(path_, "it ends inside its header.");
    uint32_t word = 0;
    for (const uint8_t byte : bytes) word = word << 8 | byte;
    return word;
  }

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };

  void check_status() const {
    const int system_error = errno;
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_OK) return;
    if (status == Z_ERRNO)
      bad_file(path_, "cannot read it: {}.", std::generic_category().message(system_error));
    bad_file(path_, "its gzip stream is {}.", status == Z_BUF_ERROR ? "cut short" : "damaged");
  }

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, Close> file_;
};

}  // namespace

Idx read_idx(const std::filesystem::path& path, int rank) {
  constexpr uint32_t unsigned_bytes = 0x08;
  Stream stream(path);
  const uint32_t magic = stream.read_header_word();
  const uint32_t wanted = unsigned_bytes << 8 | static_cast<uint32_t>(rank);
  if (magic != wanted) {
    bad_file(path,
             "it starts with {:#010x}, but an IDX file of unsigned bytes and rank {} starts with {:#010x}.",
             magic, rank, wanted);
  }

  Idx idx;
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) {
    idx.sizes.push_back(stream.read_header_word());
    count = std::min(count * idx.sizes.back(), max_idx_bytes + 1);  // so that it cannot overflow
  }
  const std::string shape = fmt::format("{}", fmt::join(idx.sizes, "x"));
  if (count > max_idx_bytes) bad_file(path, "its header says {} bytes, but the limit is 1 GiB.", shape);

  idx.elements = stream.read(count);
  if (std::ssize(idx.elements) < count) {
    bad_file(path, "its header says {} bytes, but only {} follow.", shape, idx.elements.size());
  }
  if (!stream.read(1).empty()) bad_file(path, "its header says {} bytes, but more follow.", shape);
  return idx;
}

}  // namespace anydnn::examples
