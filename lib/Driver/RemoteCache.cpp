//===- RemoteCache.cpp - A cache shared through Redis ---------------------===//

#include "RemoteCache.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/raw_ostream.h"

#include <atomic>
#include <chrono>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

using namespace llvm;
using Clock = std::chrono::steady_clock;

/// The time for one request, which each byte sent or received extends as if at
/// 10 MB/s.
static constexpr std::chrono::milliseconds kTimeout(500);
static constexpr std::chrono::nanoseconds kTimePerByte(100);
/// Redis refuses larger values.
static constexpr int64_t kMaxValueBytes = 512 << 20;

namespace {

class Connection {
public:
  Connection() = default;
  Connection(const Connection &) = delete;
  ~Connection() { disconnect(); }

  Error open(StringRef url);
  /// Returns the reply's string, or nothing for a null or a status.
  Expected<std::optional<std::string>> request(ArrayRef<StringRef> words);

private:
  void disconnect() {
    if (descriptor >= 0)
      close(std::exchange(descriptor, -1));
  }
  Error connectTo(const addrinfo &address);
  Error waitFor(short event);
  Error send(StringRef bytes);
  Error receiveMore();

  int descriptor = -1;
  Clock::time_point deadline = Clock::now() + kTimeout;
  std::string received;
};

} // namespace

Error Connection::waitFor(short event) {
  auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd request = {descriptor, event, 0};
  if (left.count() <= 0 ||
      sys::RetryAfterSignal(-1, poll, &request, 1, int(left.count())) <= 0)
    return createStringError("it did not answer in time");
  return Error::success();
}

Error Connection::connectTo(const addrinfo &address) {
  disconnect();
  descriptor =
      socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (connect(descriptor, address.ai_addr, address.ai_addrlen) &&
      errno != EINPROGRESS)
    return errorCodeToError(errnoAsErrorCode());
  if (Error error = waitFor(POLLOUT))
    return error;
  int status = 0;
  socklen_t size = sizeof status;
  getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &status, &size);
  return errorCodeToError({status, std::generic_category()});
}

Error Connection::open(StringRef url) {
  url.consume_front("redis://");
  if (url.contains("://"))
    return createStringError("only redis:// addresses are supported");
  StringRef credentials, host = url.rtrim('/'), port = "6379";
  if (host.contains('@'))
    std::tie(credentials, host) = host.rsplit('@');
  if (host.contains(':') && !host.ends_with("]"))
    std::tie(host, port) = host.rsplit(':');

  addrinfo hints = {}, *found = nullptr;
  hints.ai_socktype = SOCK_STREAM;
  if (int status = getaddrinfo(host.trim("[]").str().c_str(),
                               port.str().c_str(), &hints, &found))
    return createStringError(Twine(gai_strerror(status)));
  std::unique_ptr<addrinfo, void (*)(addrinfo *)> owner(found, freeaddrinfo);
  for (addrinfo *address = found;; address = address->ai_next) {
    Error error = connectTo(*address);
    if (!error)
      break;
    if (!address->ai_next)
      return error;
    consumeError(std::move(error));
  }
  if (credentials.empty())
    return Error::success();
  auto [user, password] = credentials.split(':');
  return request({"AUTH", user.empty() ? "default" : user, password})
      .takeError();
}

Error Connection::send(StringRef bytes) {
  while (!bytes.empty()) {
    if (Error error = waitFor(POLLOUT))
      return error;
    ssize_t count =
        ::send(descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0)
      return errorCodeToError(errnoAsErrorCode());
    bytes = bytes.drop_front(count);
    deadline += count * kTimePerByte;
  }
  return Error::success();
}

Error Connection::receiveMore() {
  if (Error error = waitFor(POLLIN))
    return error;
  std::array<char, 1 << 14> buffer;
  ssize_t count = recv(descriptor, buffer.data(), buffer.size(), 0);
  if (count <= 0)
    return createStringError("it closed the connection");
  received.append(buffer.data(), count);
  deadline += count * kTimePerByte;
  return Error::success();
}

Expected<std::optional<std::string>>
Connection::request(ArrayRef<StringRef> words) {
  std::string message = "*" + std::to_string(words.size()) + "\r\n";
  for (StringRef word : words)
    message += ("$" + Twine(word.size()) + "\r\n" + word + "\r\n").str();
  if (Error error = send(message))
    return error;

  constexpr size_t kMaxLine = 1024;
  received.clear();
  while (received.find("\r\n") == std::string::npos &&
         received.size() < kMaxLine)
    if (Error error = receiveMore())
      return error;
  StringRef line = StringRef(received).split("\r\n").first;
  size_t start = line.size() + 2;
  if (line.starts_with("+") || line == "$-1")
    return std::nullopt;
  if (line.consume_front("-"))
    return createStringError("it said: " + line.take_front(kMaxLine));
  size_t length = 0;
  if (!line.consume_front("$") || line.getAsInteger(10, length) ||
      length > kMaxValueBytes)
    return createStringError("its answer is not that of a Redis server");
  while (received.size() < start + length)
    if (Error error = receiveMore())
      return error;
  return received.substr(start, length);
}

static std::optional<std::string> ask(ArrayRef<StringRef> words) {
  static std::atomic<bool> hasFailed = false;
  std::string url = sys::Process::GetEnv("NVPRIMS_REMOTE_CACHE").value_or("");
  if (url.empty() || hasFailed)
    return std::nullopt;
  Connection connection;
  std::optional<std::string> reply;
  Error error = connection.open(url);
  if (!error)
    error = connection.request(words).moveInto(reply);
  if (!error)
    return reply;
  std::string reason = toString(std::move(error));
  if (!hasFailed.exchange(true))
    errs() << "nvprims: warning: going on without the remote cache: " << reason
           << "\n";
  return std::nullopt;
}

std::optional<std::string> mlir::nvprims::getFromRemoteCache(StringRef key) {
  return ask({"GET", "nvprims:" + key.str()});
}

void mlir::nvprims::putInRemoteCache(StringRef key, StringRef value) {
  constexpr StringRef kThirtyDays = "2592000";
  if (value.size() <= kMaxValueBytes)
    ask({"SET", "nvprims:" + key.str(), value, "EX", kThirtyDays});
}
