// Passes values between the groups of one launch, which NVIDIA allows through volatile memory. It follows wide.cl.
//
// Nothing orders two such writes, so a value is its own signal: each part is posted with its bits inverted, in a place
// that was zero.

typedef volatile __global Bits *Mailbox;

INLINE void post(Mailbox mailbox, long i, T value) {
  Lanes parts;
  parts.lane[0] = value;
  UNROLL for (int part = 0; part < PARTS; part++) {
    Bits inverted = ~parts.lane_bits[part];
    mailbox[i * PARTS + part] = inverted ? inverted : 1;  // one NaN for another
  }
}

INLINE volatile __global WideBits *places_from(Mailbox mailbox, long i) {
  return (volatile __global WideBits *)(mailbox + i * PARTS);
}

// Waits for the LANES values from place i on.
INLINE Wide received(Mailbox mailbox, long i) {
  Lanes letters;
  bool is_missing;
  do {
    letters.bits = *places_from(mailbox, i);
    is_missing = false;
    UNROLL for (int part = 0; part < WIDTH; part++) is_missing |= !letters.lane_bits[part];
  } while (is_missing);
  letters.bits = ~letters.bits;
  return letters.wide;
}
