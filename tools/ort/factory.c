/* The entry points of the plug-in. ONNX Runtime loads the library, gets this factory from it, and
 * has the factory make a provider for each session that asks for one. */
#include "tools/ort/provider.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *get_name(const OrtEpFactory *factory)
{
    return EP_NAME;
}

static const char *get_vendor(const OrtEpFactory *factory)
{
    return "qcc";
}

static uint32_t get_vendor_id(const OrtEpFactory *factory)
{
    return 0; /* It would be a PCI vendor's. */
}

static const char *get_version(const OrtEpFactory *factory)
{
    return qcc_version();
}

/* The provider is listed under the CPU, since that is where its inputs and outputs lie. */
static OrtStatus *get_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                              size_t hardware_count, OrtEpDevice **devices, size_t room,
                              size_t *count)
{
    *count = 0;
    for (size_t i = 0; i < hardware_count && room && !*count; i++)
        if (ort->HardwareDevice_Type(hardware[i]) == OrtHardwareDeviceType_CPU) {
            EP_TRY(ort->GetEpApi()->CreateEpDevice(factory, hardware[i], NULL, NULL, devices));
            *count = 1;
        }
    return NULL;
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                                  const OrtKeyValuePairs *const *metadata, size_t hardware_count,
                                  const OrtSessionOptions *session, const OrtLogger *logger,
                                  OrtEp **out)
{
    return ep_new_provider(session, logger, out);
}

static void release_provider(OrtEpFactory *factory, OrtEp *ep)
{
    ep_free_provider(ep);
}

/* The host calls these two without asking whether they exist. Its own memory serves. */

static OrtStatus *create_no_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer)
{
    *transfer = NULL;
    return NULL;
}

static bool has_streams(const OrtEpFactory *factory)
{
    return false;
}

static OrtEpFactory the_factory = {
    .ort_version_supported = EP_API_VERSION,
    .GetName = get_name,
    .GetVendor = get_vendor,
    .GetVendorId = get_vendor_id,
    .GetVersion = get_version,
    .GetSupportedDevices = get_devices,
    .CreateEp = create_provider,
    .ReleaseEp = release_provider,
    .CreateDataTransfer = create_no_transfer,
    .IsStreamAware = has_streams,
};

static long minor_version(const char *version)
{
    return strncmp(version, "1.", 2) == 0 ? strtol(version + 2, NULL, 10) : LONG_MAX;
}

/* NOLINTBEGIN(readability-identifier-naming): the host looks for these names. */

QCC_API OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base,
                                     const OrtLogger *logger, OrtEpFactory **factories, size_t room,
                                     size_t *count)
{
    const OrtApi *api = base->GetApi(EP_API_VERSION);
    if (!api)
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "qcc needs ONNX Runtime 1.24 or later");
    ort = api;
    ep_host_version = minor_version(base->GetVersionString());
    *count = room ? 1 : 0;
    if (room)
        *factories = &the_factory;
    return NULL;
}

QCC_API OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
    return NULL;
}

/* NOLINTEND(readability-identifier-naming) */
