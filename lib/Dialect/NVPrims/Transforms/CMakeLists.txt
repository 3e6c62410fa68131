nvprims_library(NVPrimsTransforms
  FlowNetwork.cpp
  JointGraph.cpp
  Partition.cpp
  SavedValues.cpp
  SplitConstants.cpp
  DEPENDS NVPrimsPassesIncGen
  LINK NVPrimsDialect)
