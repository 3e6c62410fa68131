nvprims_library(NVPrimsTransforms
  ComputePicked.cpp
  FlowNetwork.cpp
  JointGraph.cpp
  Partition.cpp
  SavedValues.cpp
  SplitConstants.cpp
  DEPENDS NVPrimsPassesIncGen
  LINK NVPrimsDialect)
