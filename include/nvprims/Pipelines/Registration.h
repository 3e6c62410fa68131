//===- Registration.h - Registers everything that nvprims offers ----------===//

#ifndef NVPRIMS_PIPELINES_REGISTRATION_H
#define NVPRIMS_PIPELINES_REGISTRATION_H

namespace mlir {
class DialectRegistry;

namespace nvprims {

/// Adds both dialects, and the upstream dialects and extensions that the
/// pipelines need.
void registerDialects(DialectRegistry &registry);

/// Makes every pass and pipeline known by its name.
void registerPasses();

} // namespace nvprims
} // namespace mlir

#endif // NVPRIMS_PIPELINES_REGISTRATION_H
