#include "result/runtime_error.h"

#include "util/text.h"

#include <string.h>

static const char OLD_DRIVER[] =
    "Update the driver, or build rankstream with a toolkit that is no newer than the driver.";
static const char NO_KERNEL[] = "Build rankstream for this GPU's architecture.";
static const char MIXED_VERSIONS[] =
    "Check that libcuda, a container's included, fits the kernel's driver, and reboot if the "
    "driver was updated.";

/* From CUDA's driver_types.h and HIP's hip_runtime_api.h. */
static const struct runtime_error errors[] = {
    {"cudaErrorInsufficientDriver", true, OLD_DRIVER},
    {"cudaErrorCallRequiresNewerDriver", true, OLD_DRIVER},
    {"cudaErrorUnsupportedPtxVersion", true, OLD_DRIVER},
    {"cudaErrorInvalidDeviceFunction", true, NO_KERNEL},
    {"cudaErrorInvalidKernelImage", true, NO_KERNEL},
    {"cudaErrorNoKernelImageForDevice", true, NO_KERNEL},
    {"cudaErrorInvalidPtx", true, NO_KERNEL},
    {"cudaErrorJitCompilerNotFound", true, NO_KERNEL},
    {"cudaErrorJitCompilationDisabled", true, NO_KERNEL},
    {"hipErrorInsufficientDriver", true, OLD_DRIVER},
    {"hipErrorInvalidDeviceFunction", true, NO_KERNEL},
    {"hipErrorInvalidImage", true, NO_KERNEL},
    {"hipErrorNoBinaryForGpu", true, NO_KERNEL},
    {"hipErrorInvalidKernelFile", true, NO_KERNEL},
    {"cudaErrorSystemNotReady", false,
     "Check that Fabric Manager runs on the node, and that it has the driver's version."},
    {"cudaErrorSystemDriverMismatch", false, MIXED_VERSIONS},
    {"cudaErrorCompatNotSupportedOnDevice", false, MIXED_VERSIONS},
};

/* Older releases of HIP give only the error's name. */
bool runtime_error_is_lack_of_memory(const char *message)
{
    return strstr(message, "out of memory") || strstr(message, "hipErrorOutOfMemory");
}

const struct runtime_error *runtime_error_in(const char *message)
{
    FOR_EACH (const struct runtime_error, error, errors, COUNT_OF(errors))
        if (strstr(message, phrase("(%s)", error->name).text))
            return error;
    return NULL;
}
