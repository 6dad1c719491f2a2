package driver

// function is a row of the symbol table. Its constant has the name that C source would use.
type function uint8

const (
	cuInit function = iota
	cuDriverGetVersion
	cuGetErrorName
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceGetAttribute
	cuDeviceTotalMem
	cuDevicePrimaryCtxRetain
	cuCtxSetCurrent
	cuMemAlloc
	cuMemFree
	cuMemHostAlloc
	cuMemFreeHost
	cuMemcpyHtoDAsync
	cuMemcpyDtoHAsync
	cuMemcpyDtoDAsync
	cuMemsetD32Async
	cuModuleLoadData
	cuModuleUnload
	cuModuleGetFunction
	cuLaunchKernel
	cuStreamCreate
	cuStreamDestroy
	cuStreamSynchronize
	cuStreamWaitEvent
	cuEventCreate
	cuEventDestroy
	cuEventRecord
	cuEventSynchronize
	cuEventElapsedTime
	cuStreamBeginCapture
	cuStreamEndCapture
	cuGraphInstantiate
	cuGraphDestroy
	cuGraphExecDestroy
	cuGraphLaunch

	nvrtcVersion
	nvrtcGetNumSupportedArchs
	nvrtcGetSupportedArchs
	nvrtcGetErrorString
	nvrtcCreateProgram
	nvrtcCompileProgram
	nvrtcGetProgramLogSize
	nvrtcGetProgramLog
	nvrtcGetCUBINSize
	nvrtcGetCUBIN
	nvrtcDestroyProgram

	cublasCreate
	cublasDestroy
	cublasSetStream
	cublasSetWorkspace
	cublasGemmStridedBatchedEx

	numFunctions
)

// symbols holds what the headers' macros turn each name into. The loader knows no macros, and the
// obsolete functions without a suffix still resolve, so a wrong row would fail only at run time.
var symbols = [numFunctions]string{
	cuInit:                   "cuInit",
	cuDriverGetVersion:       "cuDriverGetVersion",
	cuGetErrorName:           "cuGetErrorName",
	cuDeviceGetCount:         "cuDeviceGetCount",
	cuDeviceGet:              "cuDeviceGet",
	cuDeviceGetName:          "cuDeviceGetName",
	cuDeviceGetAttribute:     "cuDeviceGetAttribute",
	cuDeviceTotalMem:         "cuDeviceTotalMem_v2",
	cuDevicePrimaryCtxRetain: "cuDevicePrimaryCtxRetain",
	cuCtxSetCurrent:          "cuCtxSetCurrent",
	cuMemAlloc:               "cuMemAlloc_v2",
	cuMemFree:                "cuMemFree_v2",
	cuMemHostAlloc:           "cuMemHostAlloc",
	cuMemFreeHost:            "cuMemFreeHost",
	cuMemcpyHtoDAsync:        "cuMemcpyHtoDAsync_v2",
	cuMemcpyDtoHAsync:        "cuMemcpyDtoHAsync_v2",
	cuMemcpyDtoDAsync:        "cuMemcpyDtoDAsync_v2",
	cuMemsetD32Async:         "cuMemsetD32Async",
	cuModuleLoadData:         "cuModuleLoadData",
	cuModuleUnload:           "cuModuleUnload",
	cuModuleGetFunction:      "cuModuleGetFunction",
	cuLaunchKernel:           "cuLaunchKernel",
	cuStreamCreate:           "cuStreamCreate",
	cuStreamDestroy:          "cuStreamDestroy_v2",
	cuStreamSynchronize:      "cuStreamSynchronize",
	cuStreamWaitEvent:        "cuStreamWaitEvent",
	cuEventCreate:            "cuEventCreate",
	cuEventDestroy:           "cuEventDestroy_v2",
	cuEventRecord:            "cuEventRecord",
	cuEventSynchronize:       "cuEventSynchronize",
	cuEventElapsedTime:       "cuEventElapsedTime_v2",
	cuStreamBeginCapture:     "cuStreamBeginCapture_v2",
	cuStreamEndCapture:       "cuStreamEndCapture",
	cuGraphInstantiate:       "cuGraphInstantiateWithFlags",
	cuGraphDestroy:           "cuGraphDestroy",
	cuGraphExecDestroy:       "cuGraphExecDestroy",
	cuGraphLaunch:            "cuGraphLaunch",

	nvrtcVersion:              "nvrtcVersion",
	nvrtcGetNumSupportedArchs: "nvrtcGetNumSupportedArchs",
	nvrtcGetSupportedArchs:    "nvrtcGetSupportedArchs",
	nvrtcGetErrorString:       "nvrtcGetErrorString",
	nvrtcCreateProgram:        "nvrtcCreateProgram",
	nvrtcCompileProgram:       "nvrtcCompileProgram",
	nvrtcGetProgramLogSize:    "nvrtcGetProgramLogSize",
	nvrtcGetProgramLog:        "nvrtcGetProgramLog",
	nvrtcGetCUBINSize:         "nvrtcGetCUBINSize",
	nvrtcGetCUBIN:             "nvrtcGetCUBIN",
	nvrtcDestroyProgram:       "nvrtcDestroyProgram",

	cublasCreate:               "cublasCreate_v2",
	cublasDestroy:              "cublasDestroy_v2",
	cublasSetStream:            "cublasSetStream_v2",
	cublasSetWorkspace:         "cublasSetWorkspace_v2",
	cublasGemmStridedBatchedEx: "cublasGemmStridedBatchedEx",
}

// formerSymbols holds the names, with the same signatures, in the drivers that lack those above.
var formerSymbols = map[function]string{cuEventElapsedTime: "cuEventElapsedTime"}
