//===- OutputFile.cpp - Writes a file whole, or not at all ----------------===//

#include "OutputFile.h"

#include "llvm/Support/FileSystem.h"

#include <fcntl.h>
#include <filesystem>
#include <random>
#include <unistd.h>

using namespace llvm;
namespace nv = mlir::nvprims;
namespace fs = sys::fs;

static std::error_code writeAndClose(int descriptor, StringRef bytes) {
  raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  os << bytes;
  os.flush();
  if (descriptor > STDERR_FILENO)
    os.close();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

/// For what a rename would break. Room is reserved before anything is changed.
static std::error_code overwrite(const std::string &path, StringRef bytes,
                                 bool isRegular) {
  int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0)
    return errnoAsErrorCode();
  auto size = static_cast<off_t>(bytes.size());
  int status = isRegular && size ? posix_fallocate(descriptor, 0, size) : 0;
  if (!status && isRegular && ftruncate(descriptor, size))
    status = errno;
  if (!status)
    return writeAndClose(descriptor, bytes);
  close(descriptor);
  return {status, std::generic_category()};
}

/// Returns where a chain of links ends, whether or not a file is there.
static std::string followLinks(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int i = 0; i < kMaxLinks && is_symlink(path, error); ++i)
    path = path.parent_path() / read_symlink(path, error);
  return path;
}

static std::error_code replace(const std::string &given, StringRef bytes) {
  fs::file_status old;
  std::error_code error = fs::status(given, old);
  bool exists = !error;
  if (!exists && error != std::errc::no_such_file_or_directory)
    return error;
  // These name a descriptor that somebody holds, even where that is a file's.
  bool isHeld = given == "/dev/stdout" || given.starts_with("/dev/fd/") ||
                given.starts_with("/proc/");
  if (exists && (!fs::is_regular_file(old) || old.getLinkCount() > 1 || isHeld))
    return overwrite(given, bytes, fs::is_regular_file(old));
  if (exists && (error = fs::access(given, fs::AccessMode::Write)))
    return error;

  std::string path = followLinks(given);
  // createUniqueFile would replace each `%` of the path.
  std::string temporary = path + "." + std::to_string(std::random_device()());
  int descriptor =
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
           exists ? fs::owner_write : fs::all_read | fs::all_write);
  if (descriptor < 0)
    return exists && errno == EACCES ? overwrite(path, bytes, true)
                                     : errnoAsErrorCode();
  if (exists) {
    std::ignore =
        fs::changeFileOwnership(descriptor, old.getUser(), old.getGroup());
    std::ignore = fs::setPermissions(descriptor, old.permissions());
  }
  if ((error = writeAndClose(descriptor, bytes)) ||
      (error = fs::rename(temporary, path)))
    std::ignore = fs::remove(temporary);
  return error;
}

Error nv::writeFile(const Twine &path, StringRef bytes) {
  std::string name = path.str();
  if (name == "-")
    outs().flush();
  std::error_code error =
      name == "-" ? writeAndClose(STDOUT_FILENO, bytes) : replace(name, bytes);
  return error ? createFileError(name, error) : Error::success();
}

Error nv::writeFile(const Twine &path,
                    function_ref<void(raw_ostream &)> print) {
  std::string bytes;
  raw_string_ostream os(bytes);
  print(os);
  return writeFile(path, StringRef(bytes));
}

Error nv::checkIsNotSource(const Twine &output, const Twine &source) {
  if (!fs::is_regular_file(output) || !fs::equivalent(output, source))
    return Error::success();
  return createStringError(std::make_error_code(std::errc::invalid_argument),
                           "'" + output + "' would replace its own source");
}
