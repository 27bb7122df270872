// What every shader begins with.
#extension GL_EXT_control_flow_attributes : require

// Specialisation constants. The host gives them in the order of their ids.
#define INT(id, name) layout(constant_id = id) const int name = 1;
#define UINT(id, name) layout(constant_id = id) const uint name = 0;
#define FLOAT(id, name) layout(constant_id = id) const float name = 0;
#define BOOL(id, name) layout(constant_id = id) const bool name = false;

// The buffers that a dispatch reads and writes, each counted from 0 as in the host's Dispatch.
#define READ(index, type, name) \
  layout(binding = index) readonly buffer name##_block { type name[]; };
#define WRITE(index, type, name) \
  layout(binding = 6 + index) writeonly buffer name##_block { type name[]; };

#define UNROLLED(i, count) [[unroll]] for (int i = 0; i < count; ++i)

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

const int kThreads = 128;

// The host may cut a dispatch into ranges of groups, and lays each range out as a rectangle.
layout(push_constant) uniform GroupRange {
  int first_group;
  int end_group;
};

int Group() { return first_group + int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
// Whether this group only fills up that rectangle.
bool IsSpare() { return Group() >= end_group; }

// For a shader with a thread for each of `count` elements: this thread's, or -1.
int Element(int count) {
  const int index = Group() * kThreads + int(gl_LocalInvocationID.x);
  return !IsSpare() && index < count ? index : -1;
}

// For numbers that are not negative, whose division is cheaper.
int Quotient(int a, int b) { return int(uint(a) / uint(b)); }
int Remainder(int a, int b) { return int(uint(a) % uint(b)); }

// exp(x) - 1, without the cancellation near 0.
float ExpMinusOne(float x) {
  return abs(x) < 0.1 ? x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5)))) : exp(x) - 1;
}
