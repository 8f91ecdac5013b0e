/* Weighs the few channels of each pixel in a row. Small integers make every sum exact. */
#include <stdio.h>

void sgemv_(const char *, const int *, const int *, const float *, const float *, const int *, const float *,
            const int *, const float *, float *, const int *);

int main(void) {
    enum { MOST_CHANNELS = 8, MOST_PIXELS = 48 };
    float row[MOST_CHANNELS * MOST_PIXELS], weights[MOST_CHANNELS] = {3, 1, 4, 1, 5, 9, 2, 6}, grey[MOST_PIXELS];
    int wrong = 0;
    for (int i = 0; i < MOST_CHANNELS * MOST_PIXELS; i++)
        row[i] = i * 7 % 23;
    for (int channels = 1; channels <= MOST_CHANNELS; channels++)
        for (int pixels = MOST_PIXELS; pixels > 0; pixels--) {
            sgemv_("T", &channels, &pixels, &(float){1}, row, &channels, weights, &(int){1}, &(float){0}, grey, &(int){1});
            for (int pixel = 0; pixel < pixels; pixel++) {
                for (int channel = 0; channel < channels; channel++)
                    grey[pixel] -= weights[channel] * row[pixel * channels + channel];
                wrong += grey[pixel] != 0;
            }
        }
    printf("%d pixels are wrong\n", wrong);
    return wrong > 0;
}
