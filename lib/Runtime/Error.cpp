//===- Error.cpp - The failure of a call ----------------------------------===//

#include "Error.h"

#include "ABI/ABI.h"

#include <exception>
#include <new>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

/// Stands in when there is no memory for the real error.
static Error outOfMemory = {NvprimsErrorOutOfMemory, "out of memory"};

void runtime::refuse(std::string message) {
  throw Error{NvprimsErrorInvalidArgument, std::move(message)};
}

Error runtime::describeFault(int32_t fault, const std::string &place) {
  std::string prefix = place.empty() ? "" : place + ": ";
  if (fault & abi::IndexOutOfRange)
    return {NvprimsErrorIndexOutOfRange, prefix + "index out of range"};
  return {NvprimsErrorDivisionByZero,
          prefix + "ZeroDivisionError: integer division by zero"};
}

Error *runtime::captureException() noexcept {
  try {
    try {
      throw;
    } catch (Error &error) {
      return new Error(std::move(error));
    } catch (const std::bad_alloc &) {
      return &outOfMemory;
    } catch (const std::exception &error) {
      return new Error{NvprimsErrorDevice, error.what()};
    } catch (...) {
      return new Error{NvprimsErrorHost, "a callback threw an exception"};
    }
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

NvprimsErrorKind nvprimsErrorGetKind(const NvprimsError *error) {
  return error->kind;
}

const char *nvprimsErrorGetMessage(const NvprimsError *error) {
  return error->message.c_str();
}

void nvprimsErrorDestroy(NvprimsError *error) {
  if (error != &outOfMemory)
    delete error;
}
