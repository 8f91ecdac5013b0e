// The empty-kernel workaround launches this after every real kernel.
__kernel void nothing(void) {}
