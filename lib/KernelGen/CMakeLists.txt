nvprims_library(NVPrimsModuleInterface
  Host/ModuleInterface.cpp
  Host/Slots.cpp
  LINK NVPrimsABI NVPrimsDialect)

nvprims_library(NVPrimsKernelGen
  BodyEmitter.cpp
  BodyEmitterMemory.cpp
  BodyEmitterTuples.cpp
  CPU/CpuLaunches.cpp
  CPU/CpuSchedule.cpp
  CPU/KernelEmitter.cpp
  CPU/MemoryHints.cpp
  CPU/Reductions.cpp
  GPU/GpuLaunches.cpp
  GPU/GpuSchedule.cpp
  GPU/PointwiseMappings.cpp
  GPU/ReductionMapping.cpp
  GPU/ScanMapping.cpp
  GPU/ThreadEmitter.cpp
  Host/HostConverter.cpp
  Host/LowerHost.cpp
  Host/LowerToLLVM.cpp
  Indices.cpp
  Integers.cpp
  Kernel.cpp
  Outline/AssignLayouts.cpp
  Outline/Calls.cpp
  Outline/ControlFlow.cpp
  Outline/ElementBuilder.cpp
  Outline/KernelBuilder.cpp
  Outline/Launches.cpp
  Outline/OutlineKernels.cpp
  Outline/Placement.cpp
  Outline/Scalars.cpp
  Outline/Strides.cpp
  ScalarBuilder.cpp
  Schedule.cpp
  Transforms/ChooseSchedules.cpp
  Transforms/DeduplicateKernels.cpp
  Transforms/EmitKernels.cpp
  Transforms/MakeReductionsOnline.cpp
  Transforms/OrderAxes.cpp
  Transforms/PlanMemory.cpp
  Transforms/SpecializeKernels.cpp
  Transforms/SplitEpilogues.cpp
  DEPENDS NVPrimsKernelGenPassesIncGen
  LINK NVKernelDialect NVPrimsAnalysis NVPrimsElementwise NVPrimsModuleInterface)
