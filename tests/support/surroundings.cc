#include "support/surroundings.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

namespace anydnn::test {
namespace {

namespace fs = std::filesystem;

void assign(const char* name, const char* value) {
  value != nullptr ? setenv(name, value, 1) : unsetenv(name);
}

}  // namespace

ScopedVariable::ScopedVariable(const char* name, const char* value) : name_(name) {
  if (const char* previous = std::getenv(name)) previous_ = previous;
  assign(name, value);
}

ScopedVariable::~ScopedVariable() { assign(name_, previous_ ? previous_->c_str() : nullptr); }

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "anydnn's test XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), "mkdtemp");
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view contents) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

}  // namespace anydnn::test
