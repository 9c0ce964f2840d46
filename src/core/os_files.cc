#include "core/os_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/errors.h"
#include "core/text.h"

namespace anydnn::os {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

// The result of a system call, which is repeated if a signal interrupts it.
auto checked(std::string_view action, const auto& system_call) {
  for (;;) {
    if (const auto result = system_call(); result >= 0) return result;
    if (errno != EINTR) reject("cannot {}: {}.", action, std::generic_category().message(errno));
  }
}

class File {
 public:
  // Without O_NONBLOCK, opening a named pipe would hang.
  File(std::string_view action, const fs::path& path, int flags, mode_t mode = 0)
      : descriptor_(
            checked(action, [&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode); })) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    flock(descriptor_, LOCK_UN);  // closing would not unlock it while a forked child has the descriptor too
    close(descriptor_);
  }

  // flock, since the locks of fcntl do not keep out other threads. The system lifts it if the process dies.
  void lock() const {
    checked("lock it", [&] { return flock(descriptor_, LOCK_EX); });
  }

  Status status() const {
    Status status{};
    checked("examine it", [&] { return fstat(descriptor_, &status); });
    return status;
  }

  bool is_at(const fs::path& path) const {
    const Status own = status();
    Status other{};
    return stat(path.c_str(), &other) == 0 && own.st_dev == other.st_dev && own.st_ino == other.st_ino;
  }

  std::string read_all(size_t max_bytes) const {
    const Status own = status();
    if (!S_ISREG(own.st_mode)) reject("it is not a regular file.");
    const auto size = static_cast<size_t>(own.st_size);
    if (size > max_bytes) reject("it has {} bytes, but the limit is {}.", size, format_bytes(max_bytes));
    std::string text(size, '\0');
    for (size_t done = 0; done < text.size();) {
      const auto count = checked("read it", [&] { return read(descriptor_, &text[done], size - done); });
      if (count == 0) text.resize(done);
      done += static_cast<size_t>(count);
    }
    return text;
  }

  void write_durably(std::string_view text) const {
    while (!text.empty()) {
      const auto count = checked("write it", [&] { return write(descriptor_, text.data(), text.size()); });
      text.remove_prefix(static_cast<size_t>(count));
    }
    checked("write it", [&] { return fsync(descriptor_); });
  }

  void take_permissions(const Status& model) const {
    // Only root may give a file away, but any member of the group may keep the group.
    for (const uid_t owner : {model.st_uid, static_cast<uid_t>(-1)}) {
      if (fchown(descriptor_, owner, model.st_gid) == 0) break;
    }
    checked("keep its permissions", [&] { return fchmod(descriptor_, model.st_mode & 07777); });
  }

 private:
  int descriptor_;
};

// Only the holder of the lock gets here, so one name serves every draft, and kills leave at most one behind.
void replace(const fs::path& path, const Status& original, std::string_view text) {
  const fs::path draft_path = path.parent_path() / fmt::format(".{}.anydnn-draft", path.filename().string());
  unlink(draft_path.c_str());
  const File draft("write in its folder", draft_path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  try {
    draft.take_permissions(original);
    draft.write_durably(text);
    checked("replace it", [&] { return rename(draft_path.c_str(), path.c_str()); });
  } catch (const Error&) {
    unlink(draft_path.c_str());
    throw;
  }
}

}  // namespace

std::string read_file(const fs::path& path, size_t max_bytes) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return {};
  return File("read it", path, O_RDONLY).read_all(max_bytes);
}

void update_file(const fs::path& path, size_t max_bytes,
                 const std::function<std::string(std::string_view)>& change) {
  for (;;) {
    const File file("write it", path, O_RDWR | O_CREAT, 0666);
    file.lock();
    if (!file.is_at(path)) continue;  // the writer before us replaced it while we waited

    const std::string text = change(file.read_all(max_bytes));
    if (text.size() > max_bytes) reject("it is full; the limit is {}.", format_bytes(max_bytes));
    std::error_code error;
    const fs::path target = fs::canonical(path, error);
    if (error) reject("cannot follow its path: {}.", error.message());
    replace(target, file.status(), text);
    return;
  }
}

}  // namespace anydnn::os
