// A step of gemm_tensor.cl for Hopper, in fp16 or bfloat16, summed in fp32. Four warps at a time multiply
// TILE_M x 64 x 16 straight from shared memory. They return once the step before this one is done, and `finish` waits
// for the last.

#define FIRST_32 \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27," \
  "%28,%29,%30,%31"
#define FIRST_64 \
  FIRST_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54," \
  "%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define SECOND_64 \
  "%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,%86,%87,%88,%89," \
  "%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112," \
  "%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define SUMS_4(n) "+f"(sums[n]), "+f"(sums[n + 1]), "+f"(sums[n + 2]), "+f"(sums[n + 3])
#define SUMS_16(n) SUMS_4(n), SUMS_4(n + 4), SUMS_4(n + 8), SUMS_4(n + 12)
#define SUMS_64(n) SUMS_16(n), SUMS_16(n + 16), SUMS_16(n + 32), SUMS_16(n + 48)
#if SUMS == 32
#define ALL_SUMS SUMS_16(0), SUMS_16(16)
#define OPERANDS "{" FIRST_32 "}, %32, %33, 1, 1, 1, %34, %35;"
#elif SUMS == 64
#define ALL_SUMS SUMS_64(0)
#define OPERANDS "{" FIRST_64 "}, %64, %65, 1, 1, 1, %66, %67;"
#else
#define ALL_SUMS SUMS_64(0), SUMS_64(64)
#define OPERANDS "{" FIRST_64 "," SECOND_64 "}, %128, %129, 1, 1, 1, %130, %131;"
#endif

// Where 16 columns of a factor lie: their address, the distances between boxes and between eights of lines, all in
// units of 16 bytes, and the swizzle of 128-byte lines.
INLINE ulong descriptor(uint boxes, bool along_k, int k) {
  uint address = boxes + k * (along_k ? ELEMENT : LINE);
  return (address & 0x3ffff) / 16 | (ulong)(along_k ? 1 : BOX / 16) << 16 | (ulong)(8 * LINE / 16) << 32 | 1UL << 62;
}

INLINE void accumulate(Sum *sums, uint a_step, uint b_step) {
  __asm__ volatile(PTX("wgmma.fence.sync.aligned;") ::: "memory");
  UNROLL for (int k = 0; k < TILE_K; k += 16) {
    __asm__ volatile(PTX("wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_M) "k16.f32." HALF "." HALF " " OPERANDS)
                 : ALL_SUMS
                 : "l"(descriptor(b_step + warp() / 4 * BOX, B_ALONG_K, k)), "l"(descriptor(a_step, A_ALONG_K, k)),
                   "n"(1 - B_ALONG_K), "n"(1 - A_ALONG_K));
  }
  __asm__ volatile(PTX("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;") ::: "memory");
}

INLINE void finish(Sum *sums) { __asm__ volatile(PTX("wgmma.wait_group.sync.aligned 0;") : ALL_SUMS::"memory"); }
