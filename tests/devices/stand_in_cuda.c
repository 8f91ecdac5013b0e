/* Stands in for NVIDIA's driver. Its device is the host's memory under other addresses, which crash if they are read. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, CAPTURE_UNSUPPORTED = 900 };
static const uint64_t DISGUISE = UINT64_C(1) << 60;

/* Only work moves the device's clock. */
float stand_in_milliseconds;
int stand_in_waits;
struct stream { int is_capturing; };

void *stand_in_memory(uint64_t address) { return address & DISGUISE ? (void *)(address - DISGUISE) : NULL; }

int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGetName(char *name, int room, int device) { return strcpy(name, "Stand-in GPU"), 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { return *value = getenv("GENERATION") ? atoi(getenv("GENERATION")) : 9, 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &stand_in_waits, 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxPushCurrent_v2(void *context) { return 0; }
int cuCtxPopCurrent_v2(void **context) { return 0; }
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuCtxSynchronize(void) { return 0; }
int cuThreadExchangeStreamCaptureMode(int *mode) { return 0; }

int cuMemAlloc_v2(uint64_t *address, size_t size) { return *address = (uint64_t)aligned_alloc(256, size + 256) + DISGUISE, 0; }
int cuMemFree_v2(uint64_t address) { return free(stand_in_memory(address)), 0; }
int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) { return memcpy(stand_in_memory(to), from, size), 0; }
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) { return memcpy(to, stand_in_memory(from), size), 0; }

int cuStreamCreate(struct stream **stream, unsigned flags) { return *stream = calloc(1, sizeof **stream), 0; }
int cuStreamGetCtx(struct stream *stream, void **context) { return cuDevicePrimaryCtxRetain(context, 0); }
int cuStreamBeginCapture_v2(struct stream *stream, int mode) { return stream->is_capturing = 1, 0; }
int cuStreamIsCapturing(struct stream *stream, int *status) { return *status = stream && stream->is_capturing, 0; }

/* As on a real device, waiting for a stream spoils its capture. */
int cuStreamEndCapture(struct stream *stream, void **graph) {
    int is_spoiled = stream->is_capturing < 0;
    stream->is_capturing = 0;
    return is_spoiled ? CAPTURE_UNSUPPORTED : 0;
}

int cuStreamSynchronize(struct stream *stream) {
    stand_in_waits++;
    return stream && stream->is_capturing ? stream->is_capturing = -1, CAPTURE_UNSUPPORTED : 0;
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, struct stream *stream) {
    return stand_in_memory(from) && !getenv("COPIES_FAIL") ? cuMemcpyDtoH_v2(to, from, size) : INVALID_VALUE;
}

int cuEventCreate(float **event, unsigned flags) { return *event = malloc(sizeof **event), 0; }
int cuEventRecord(float *event, struct stream *stream) { return *event = stand_in_milliseconds, 0; }
int cuEventQuery(float *event) { return 0; }
int cuEventSynchronize(float *event) { return stand_in_waits++, 0; }
int cuEventElapsedTime(float *milliseconds, float *start, float *end) { return *milliseconds = *end - *start, 0; }
int cuEventDestroy_v2(float *event) { return free(event), 0; }
