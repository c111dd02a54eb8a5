// simt.cl in GLSL, statement for statement. cases.cpp has the sizes and cube shapes.
// A macro of the kernel's name chooses it, and INDEX is the type of positions.

#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : enable

layout(local_size_x_id = 0, local_size_y_id = 1) in;

#define BUFFER(slot, access, type, name) \
  layout(binding = slot) access restrict buffer Block##slot { type name[]; }
#define IN(slot, name) BUFFER(slot, readonly, float, name)
#define OUT(slot, name) BUFFER(slot, writeonly, float, name)
#define GLOBAL(axis) INDEX(gl_GlobalInvocationID.axis)
#define LOCAL(axis) INDEX(gl_LocalInvocationID.axis)
#define GROUP(axis) INDEX(gl_WorkGroupID.axis)
// GLSL indexes with 32 bits.
#define AT(array, i) array[int(i)]

#ifdef saxpy
layout(push_constant) uniform Scalars { float a; int n; };
#else
layout(push_constant) uniform Scalars { int n; };
#endif

#ifdef saxpy
IN(0, x);
BUFFER(1, , float, y);
void main() {
  INDEX i = GLOBAL(x);
  if (i < n) AT(y, i) = a * AT(x, i) + AT(y, i);
}
#endif

#ifdef stencil
IN(0, from);
OUT(1, to);
void main() {
  INDEX x = GLOBAL(x), y = GLOBAL(y), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
    AT(to, i) = 0.2 * (AT(from, i) + AT(from, i - 1) + AT(from, i + 1) + AT(from, i - n) +
                       AT(from, i + n));
  }
}
#endif

#ifdef transpose
IN(0, from);
OUT(1, to);
shared float tile[16 * 17];
void main() {
  INDEX x = LOCAL(x), y = LOCAL(y), bx = GROUP(x) * 16, by = GROUP(y) * 16;
  AT(tile, y * 17 + x) = AT(from, (by + y) * n + bx + x);
  barrier();
  AT(to, (bx + y) * n + by + x) = AT(tile, x * 17 + y);
}
#endif

#ifdef tree_sum
IN(0, from);
OUT(1, to);
shared float part[256];
void main() {
  INDEX t = LOCAL(x), i = GLOBAL(x);
  AT(part, t) = i < n ? AT(from, i) : 0.0;
  barrier();
  for (int step = 128; step > 0; step /= 2) {
    if (t < step) AT(part, t) += AT(part, t + step);
    barrier();
  }
  if (t == 0) AT(to, GROUP(x)) = part[0];
}
#endif

#ifdef tiled_matmul
IN(0, a);
IN(1, b);
OUT(2, c);
shared float as[256], bs[256];
void main() {
  INDEX x = LOCAL(x), y = LOCAL(y), col = GLOBAL(x), row = GLOBAL(y);
  float sum = 0.0;
  for (int k0 = 0; k0 < n; k0 += 16) {
    AT(as, y * 16 + x) = AT(a, row * n + k0 + x);
    AT(bs, y * 16 + x) = AT(b, (k0 + y) * n + col);
    barrier();
    for (INDEX k = 0; k < 16; ++k) sum = fma(AT(as, y * 16 + k), AT(bs, k * 16 + x), sum);
    barrier();
  }
  AT(c, row * n + col) = sum;
}
#endif

#ifdef mandelbrot
BUFFER(0, writeonly, uint, to);
void main() {
  INDEX x = GLOBAL(x), y = GLOBAL(y);
  int count = 0;
  float cr = -2.0 + 3.0 * float(x) / n, ci = -1.5 + 3.0 * float(y) / n, zr = 0.0, zi = 0.0;
  while (count < 256 && zr * zr + zi * zi <= 4.0) {
    float t = zr * zr - zi * zi + cr;
    zi = 2.0 * zr * zi + ci;
    zr = t;
    ++count;
  }
  AT(to, y * n + x) = count;
}
#endif

#ifdef black_scholes
IN(0, s);
IN(1, k);
IN(2, t);
OUT(3, call);
// GLSL has none. This is formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7.
float erf(float x) {
  float u = 1.0 / (1.0 + 0.3275911 * abs(x));
  float sum = 0.254829592 + u * (-0.284496736 + u * (1.421413741 + u * (-1.453152027 + u * 1.061405429)));
  return sign(x) * (1.0 - u * sum * exp(-x * x));
}
void main() {
  INDEX i = GLOBAL(x);
  if (i >= n) return;
  float spread = 0.3 * sqrt(AT(t, i));
  float d1 = (log(AT(s, i) / AT(k, i)) + 0.065 * AT(t, i)) / spread, d2 = d1 - spread;
  float n1 = 0.5 + 0.5 * erf(d1 * 0.70710678), n2 = 0.5 + 0.5 * erf(d2 * 0.70710678);
  AT(call, i) = AT(s, i) * n1 - AT(k, i) * exp(-0.02 * AT(t, i)) * n2;
}
#endif

#ifdef nbody
IN(0, p);
OUT(1, acc);
void main() {
  INDEX i = GLOBAL(x);
  float x = AT(p, i), y = AT(p, n + i), z = AT(p, 2 * n + i), ax = 0.0, ay = 0.0, az = 0.0;
  for (int j = 0; j < n; ++j) {
    float dx = p[j] - x, dy = p[n + j] - y, dz = p[2 * n + j] - z;
    float r = inversesqrt(dx * dx + dy * dy + dz * dz + 0.01), w = r * r * r;
    ax += dx * w;
    ay += dy * w;
    az += dz * w;
  }
  AT(acc, i) = ax;
  AT(acc, n + i) = ay;
  AT(acc, 2 * n + i) = az;
}
#endif

#ifdef histogram
IN(0, from);
BUFFER(1, , uint, bins);
shared int mine[256];
void main() {
  INDEX t = LOCAL(x);
  AT(mine, t) = 0;
  barrier();
  for (INDEX i = GLOBAL(x); i < n; i += INDEX(gl_NumWorkGroups.x) * 256) {
    atomicAdd(mine[int((AT(from, i) - 0.5) * 256.0) & 255], 1);
  }
  barrier();
  atomicAdd(AT(bins, t), uint(AT(mine, t)));
}
#endif

#ifdef row_softmax
IN(0, from);
OUT(1, to);
shared float part[256];
void main() {
  INDEX t = LOCAL(x), row = GROUP(x) * n;
  float top = uintBitsToFloat(0xff800000u), sum = 0.0;
  for (INDEX j = t; j < n; j += 256) top = max(top, AT(from, row + j));
  AT(part, t) = top;
  barrier();
  for (int step = 128; step > 0; step /= 2) {
    if (t < step) AT(part, t) = max(AT(part, t), AT(part, t + step));
    barrier();
  }
  top = part[0];
  barrier();
  for (INDEX j = t; j < n; j += 256) sum += exp(AT(from, row + j) - top);
  AT(part, t) = sum;
  barrier();
  for (int step = 128; step > 0; step /= 2) {
    if (t < step) AT(part, t) += AT(part, t + step);
    barrier();
  }
  for (INDEX j = t; j < n; j += 256) AT(to, row + j) = exp(AT(from, row + j) - top) / part[0];
}
#endif
