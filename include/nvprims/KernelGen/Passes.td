//===- Passes.td - From fusions to kernels and host code ------------------===//

include "mlir/Pass/PassBase.td"

def SplitEpiloguesPass : Pass<"nvprims-split-epilogues"> {
  let summary = "Takes epilogues out of convolutions and matmuls";
  let description = [{
    A GPU's libraries fuse few epilogues, so generated kernels apply them. Only
    the bias of a matmul stays. A matmul with a wider result gets operands of
    that type.
  }];
  let dependentDialects = ["::mlir::nvprims::NVPrimsDialect",
                           "::mlir::tensor::TensorDialect"];
}

class KernelPass<string name, list<string> dialects = []>
    : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = dialects # ["::mlir::arith::ArithDialect",
                                      "::mlir::nvkernel::NVKernelDialect",
                                      "::mlir::scf::SCFDialect"];
}

def AssignLayoutsPass : KernelPass<"nvprims-assign-layouts"> {
  let summary = "Chooses the order in memory of each intermediate's axes";
  let description = [{
    A tensor is stored as the conv or matmul that reads it wants, and otherwise
    as the tensors that it is computed from are. An op whose results are not all
    row-major gets `nvkernel.layouts`, unless it has them already. Where the large
    terms of a reduction lie across each other, all but the first are copied into
    its order.
  }];
}

def AssignSavedLayoutsPass : KernelPass<"nvprims-assign-saved-layouts"> {
  let summary = "Chooses the layouts in which forward passes tensors to backward";
  let description = [{
    A saved tensor lies as a call in forward reads or writes it, or else as one
    in backward wants it, or else as the tensors that it is computed from do.
  }];
}

def OutlineKernelsPass : KernelPass<"nvprims-outline-kernels"> {
  let summary = "Turns functions on tensors into host programs and kernels";
  let description = [{
    Takes functions of fusions, library ops and shape ops. A primitive outside a
    fusion becomes a kernel of its own. Each tensor is computed where a result,
    a `cat` or an update wants it, and shape ops only change strides.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"cpu"}], "`cpu` or `cuda`">,
  ];
}

def OrderAxesPass : KernelPass<"nvprims-order-axes"> {
  let summary = "Fits the axes of each kernel to its accesses";
  let description = [{
    Splits an axis where that removes the division that a reshape left. Then
    sorts the axes by stride, and joins neighbours that every index walks as one.
  }];
}

def SplitTallColumnsPass : KernelPass<"nvprims-split-tall-columns"> {
  let summary = "Makes the last pass down tall columns a pointwise kernel";
  let description = [{
    A channels-last batch norm reduces columns and then writes each element. A
    CPU does the second part twice as fast along the rows. So for more than 64
    columns of more than 1,024 elements, it becomes a kernel of its own. A
    kernel is left alone if it is for a GPU, has a schedule, may fault, or would
    have to compute something costly twice.
  }];
}

def SpecializeKernelsPass : KernelPass<"nvprims-specialize-kernels"> {
  let summary = "Copies kernels for the likely values of their symbols";
  let description = [{
    A dynamic axis is scheduled as a long one. Where the likely sizes make the
    innermost axis at most 256 long, a reduction's rows fewer than eight, or a
    row with several passes at most 2^18 long, the kernel gets a copy for just
    those sizes, and each call picks one. For a GPU it also gets one for an
    innermost axis that vectors do not divide, and for a CPU one for a reduction
    of at most 32 terms. The copy drops the bounds tests that then always hold.
    A kernel that has a schedule is left alone.
  }];
}

def DeduplicateKernelsPass : KernelPass<"nvprims-deduplicate-kernels"> {
  let summary = "Keeps one of the kernels that differ only in name and location";
}

def ChooseSchedulesPass : KernelPass<"nvprims-choose-schedules"> {
  let summary = "Gives each kernel a whole schedule for the module's target";
  let description = [{
    A kernel that has a schedule keeps it, with the numbers that it leaves open
    filled in. One that cannot be honoured is an error that says why.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "0",
           "The width of a CPU's vector register, or 0 for the host's">,
    Option<"sm", "sm", "unsigned", "90",
           "The number of the oldest GPU that the kernels must run on">,
  ];
}

def MakeReductionsOnlinePass : KernelPass<"nvprims-make-reductions-online"> {
  let summary = "Saves a pass over each row of a softmax or a variance";
  let description = [{
    In kernels whose schedule is `online`, sums that measure from a row's
    maximum or mean become reductions of tuples that need neither in advance.
  }];
}

def JoinLaunchesPass : KernelPass<"nvprims-join-launches"> {
  let summary = "Lets small independent launches run as one";
  let description = [{
    Among launches that follow one another, those that touch no memory that
    another writes are put side by side and marked `joins`. A GPU joins pointwise
    ones, such as the pieces of a `cat` and the tensors of an optimizer's step.
    The CPU joins contractions of up to 2^24 products, such as the query, key and
    value of a decoding step.
  }];
}

def EmitKernelsPass : KernelPass<"nvprims-emit-kernels", [
    "::mlir::LLVM::LLVMDialect", "::mlir::gpu::GPUDialect",
    "::mlir::math::MathDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::vector::VectorDialect"]> {
  let summary = "Generates the code of each scheduled kernel";
  let description = [{
    A kernel becomes one or more `llvm.func`s of vector code, or `gpu.func`s in
    one `gpu.module`, marked with their `nvprims.schedule`. Each launch becomes
    `nvkernel.run` ops and their scratch memory.

    A GPU kernel that needs aligned vectors or 32-bit indices has a fallback
    whose name ends in `_unaligned` or `_i64`, and each launch picks the one that
    its arguments allow.
  }];
}

def PlanMemoryPass : KernelPass<"nvprims-plan-memory"> {
  let summary = "Frees memory after its last use, and packs it into an arena";
  let description = [{
    Allocations of static size become offsets into one. Each takes the lowest
    that is free, so memory is used again while it is still in the cache.
  }];
}

def LowerHostPass : KernelPass<"nvprims-lower-host",
                               ["::mlir::LLVM::LLVMDialect"]> {
  let summary = "Turns host programs into calls of the nvprims runtime";
}

def LowerToLLVMPass : Pass<"nvprims-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Finishes host functions and CPU kernels in the LLVM dialect";
  let description = [{
    Applies upstream's patterns for scf, cf, arith, math and 1-d vectors in one
    conversion, which is quicker than their passes in turn.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::cf::ControlFlowDialect",
  ];
}
