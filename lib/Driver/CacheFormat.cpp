//===- CacheFormat.cpp - The bytes of a cache entry -----------------------===//
//
// An entry is a checksum of the rest, then strings that each follow their
// length: the key, the objects and the constants.
//
//===----------------------------------------------------------------------===//

#include "CacheFormat.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/xxhash.h"

using llvm::StringRef;
using namespace mlir;
using namespace mlir::nvprims;

std::string nvprims::encodeCacheEntry(StringRef key,
                                      const Executable &executable) {
  std::string bytes(8, '\0');
  llvm::raw_string_ostream os(bytes);
  llvm::support::endian::Writer writer(os, llvm::endianness::little);
  auto writeString = [&](StringRef text) {
    writer.write<uint64_t>(text.size());
    os << text;
  };
  writeString(key);
  writer.write<uint64_t>(executable.objects.size());
  llvm::for_each(executable.objects, writeString);
  writer.write<uint64_t>(executable.constants.size());
  for (const Executable::Constant &constant : executable.constants) {
    writeString(constant.symbol);
    writeString(constant.resource);
    writeString(constant.storage ? constant.data : "");
  }
  llvm::support::endian::write64le(
      bytes.data(), llvm::xxh3_64bits(StringRef(bytes).substr(8)));
  return bytes;
}

std::optional<Executable>
nvprims::decodeCacheEntry(StringRef bytes, StringRef key,
                          llvm::ArrayRef<NvprimsResource> resources) {
  llvm::DataExtractor reader(bytes, /*IsLittleEndian=*/true, 8);
  llvm::DataExtractor::Cursor at(0);
  auto readString = [&] { return reader.getBytes(at, reader.getU64(at)); };
  bool ok = reader.getU64(at) == llvm::xxh3_64bits(bytes.substr(8)) &&
            readString() == key;

  Executable executable;
  for (uint64_t left = reader.getU64(at); ok && at && left; --left)
    executable.objects.push_back(readString().str());
  for (uint64_t left = reader.getU64(at); ok && at && left; --left) {
    StringRef symbol = readString(), name = readString(), data = readString();
    const auto *resource = llvm::find_if(
        resources, [&](const NvprimsResource &r) { return r.name == name; });
    if (resource != resources.end())
      data = getBytes(*resource);
    if (resource != resources.end() &&
        llvm::isAddrAligned(llvm::Align(Executable::Constant::kAlignment),
                            data.data()))
      executable.constants.push_back({symbol.str(), data, name.str(), nullptr});
    else
      executable.constants.push_back(Executable::Constant::copy(symbol, data));
  }
  if (llvm::errorToBool(at.takeError()) || !ok)
    return std::nullopt;
  return executable;
}
