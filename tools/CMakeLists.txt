nvprims_tool(nvprims-opt nvprims-opt/nvprims-opt.cpp LINK NVPrimsPipelines)
