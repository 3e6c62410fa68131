nvprims_library(NVPrimsFusion
  DependenceGraph.cpp
  Fuse.cpp
  Outliner.cpp
  Planner.cpp
  DEPENDS NVPrimsFusionPassesIncGen
  LINK NVPrimsAnalysis)
