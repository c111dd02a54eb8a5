// The first batch in OpenCL C. kernels.hpp has the same kernels, statement for statement.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void convolve(global const float* image, global const float* weights, global float* result,
                     int width, int height, int radius) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int dy = -radius; dy <= radius; ++dy) {
    for (int dx = -radius; dx <= radius; ++dx) {
      int sx = min(max(x + dx, 0), width - 1), sy = min(max(y + dy, 0), height - 1);
      sum += image[sy * width + sx] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
    }
  }
  result[y * width + x] = sum;
}

kernel void resize_bilinear(global const uchar* rgb, global float* planes, int from_width,
                            int from_height, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x < width && y < height) {
    float fx = fmax((x + 0.5f) * from_width / width - 0.5f, 0.0f);
    float fy = fmax((y + 0.5f) * from_height / height - 0.5f, 0.0f);
    int x0 = (int)fx, y0 = (int)fy;
    int x1 = min(x0 + 1, from_width - 1), y1 = min(y0 + 1, from_height - 1);
    float wx = fx - x0, wy = fy - y0;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      float top = (1 - wx) * rgb[(y0 * from_width + x0) * 3 + c] +
                  wx * rgb[(y0 * from_width + x1) * 3 + c];
      float bottom = (1 - wx) * rgb[(y1 * from_width + x0) * 3 + c] +
                     wx * rgb[(y1 * from_width + x1) * 3 + c];
      planes[(c * height + y) * width + x] = ((1 - wy) * top + wy * bottom) / 255.0f;
    }
  }
}

uchar to_byte(int value) { return (uchar)clamp(value, 0, 255); }

kernel void nv12_to_rgb(global const uchar* luma, global const uchar* chroma, global uchar* rgb,
                        int width, int height) {
  int pixel = get_global_id(0);
  if (pixel >= width * height) return;
  int row = pixel / width, col = pixel % width;
  int pair = row / 2 * width + col / 2 * 2;
  int y = 298 * (luma[pixel] - 16) + 128;
  int u = chroma[pair] - 128, v = chroma[pair + 1] - 128;
  rgb[3 * pixel] = to_byte((y + 409 * v) >> 8);
  rgb[3 * pixel + 1] = to_byte((y - 100 * u - 208 * v) >> 8);
  rgb[3 * pixel + 2] = to_byte((y + 516 * u) >> 8);
}

typedef struct {
  int from, to, weight;
} Edge;

kernel void sssp_relax(global const Edge* edges, global const int* distance, global int* next,
                       global int* improved, int count) {
  for (int e = get_global_id(0), stride = get_global_size(0); e < count; e += stride) {
    Edge edge = edges[e];
    int start = distance[edge.from];
    if (start != 0x7fffffff && start + edge.weight < distance[edge.to]) {
      atomic_min(&next[edge.to], start + edge.weight);
      atomic_add(&improved[0], 1);
    }
  }
}

kernel void count_triangles(global const int* starts, global const int* neighbours,
                            global int* triangles, int nodes) {
  int node = get_global_id(0);
  if (node >= nodes) return;
  int end = starts[node + 1];
  int found = 0;
  for (int e = starts[node]; e < end; ++e) {
    int other = neighbours[e];
    int other_end = starts[other + 1];
    int i = e + 1, j = starts[other];
    while (i < end && j < other_end) {
      int mine = neighbours[i], theirs = neighbours[j];
      if (mine < theirs) {
        ++i;
      } else if (mine > theirs) {
        ++j;
      } else {
        ++found;
        ++i;
        ++j;
      }
    }
  }
  triangles[node] = found;
}

constant int step_x[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
constant int step_y[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constant int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constant float share[9] = {4 / 9.f,  1 / 9.f,  1 / 9.f,  1 / 9.f, 1 / 9.f,
                           1 / 36.f, 1 / 36.f, 1 / 36.f, 1 / 36.f};

kernel void lattice_boltzmann(global const float* from, global const uchar* solid, global float* to,
                              int width, int height, float omega) {
  int cell = get_global_id(0), cells = width * height;
  if (cell >= cells) return;
  int x = cell % width, y = cell / width;
  float f[9];
#pragma unroll
  for (int q = 0; q < 9; ++q) {
    int sx = (x - step_x[q] + width) % width, sy = (y - step_y[q] + height) % height;
    f[q] = from[q * cells + sy * width + sx];
  }
  if (solid[cell] != 0) {
#pragma unroll
    for (int q = 0; q < 9; ++q) to[q * cells + cell] = f[opposite[q]];
  } else {
    float density = 0;
#pragma unroll
    for (int q = 0; q < 9; ++q) density += f[q];
    float ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density;
    float uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
#pragma unroll
    for (int q = 0; q < 9; ++q) {
      float along = 3 * (step_x[q] * ux + step_y[q] * uy);
      float settled =
          share[q] * density * (1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy));
      to[q * cells + cell] = f[q] + omega * (settled - f[q]);
    }
  }
}

typedef struct {
  float x, y, z;
} Vector;

kernel void lennard_jones(global const Vector* atoms, global const int* counts,
                          global const int* neighbours, global Vector* forces, int n,
                          float cutoff_squared) {
  int i = get_global_id(0);
  if (i >= n) return;
  Vector me = atoms[i];
  float fx = 0, fy = 0, fz = 0;
  for (int k = 0, count = counts[i]; k < count; ++k) {
    Vector other = atoms[neighbours[k * n + i]];
    float dx = me.x - other.x, dy = me.y - other.y, dz = me.z - other.z;
    float r2 = dx * dx + dy * dy + dz * dz;
    if (r2 < cutoff_squared) {
      float inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
      float force = inverse2 * inverse6 * (48 * inverse6 - 24);
      fx += dx * force;
      fy += dy * force;
      fz += dz * force;
    }
  }
  forces[i] = (Vector){fx, fy, fz};
}

kernel void game_of_life(global const uchar* board, global uchar* next, int width, int height) {
  local uchar tile[100];
  int tx = get_local_id(0), ty = get_local_id(1);
  int left = get_group_id(0) * 8, top = get_group_id(1) * 8;
  for (int i = ty * 8 + tx; i < 100; i += 64) {
    int sx = left + i % 10 - 1, sy = top + i / 10 - 1;
    if (sx >= 0 && sx < width && sy >= 0 && sy < height) {
      tile[i] = board[sy * width + sx];
    } else {
      tile[i] = 0;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  int x = left + tx, y = top + ty;
  if (x < width && y < height) {
    int at = (ty + 1) * 10 + tx + 1;
    int around = tile[at - 11] + tile[at - 10] + tile[at - 9] + tile[at - 1] + tile[at + 1] +
                 tile[at + 9] + tile[at + 10] + tile[at + 11];
    next[y * width + x] = around == 3 || (around == 2 && tile[at] != 0);
  }
}

typedef struct {
  float spot, strike, years;
} Option;

// An American put for each work-group, on a tree of up to 255 steps.
kernel void binomial_put(global const Option* book, global float* prices, float rate,
                         float volatility, int steps) {
  local float stock[256], value[512];
  int me = get_local_id(0), id = get_group_id(0);
  Option option = book[id];
  float dt = option.years / steps, jump = volatility * sqrt(dt);
  float up = exp(jump), growth = exp(rate * dt);
  float chance = (growth - 1 / up) / (up - 1 / up);
  float if_up = chance / growth, if_down = (1 - chance) / growth;
  for (int j = me; j <= steps; j += 128) {
    stock[j] = option.spot * exp(jump * (2 * j - steps));
    value[j] = fmax(option.strike - stock[j], 0.0f);
  }
  int side = 0;
  for (int level = steps; level > 0; --level) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = me; j < level; j += 128) {
      stock[j] *= up;
      float held = if_up * value[side + j + 1] + if_down * value[side + j];
      value[256 - side + j] = fmax(held, option.strike - stock[j]);
    }
    side = 256 - side;
  }
  if (me == 0) prices[id] = value[side];
}

typedef struct {
  double price, coupon;
} Bond;

kernel void bond_yield(global const Bond* bonds, global const int* periods, global double* yields,
                       int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  Bond bond = bonds[i];
  int last = periods[i];
  double yield = bond.coupon / bond.price;
  for (int attempt = 0; attempt < 50; ++attempt) {
    double factor = 1 / (1 + yield);
    double discount = 1, worth = 0, slope = 0;
    for (int t = 1; t <= last; ++t) {
      discount *= factor;
      double cash = t == last ? bond.coupon + 100 : bond.coupon;
      worth += cash * discount;
      slope -= t * cash * discount * factor;
    }
    double change = (worth - bond.price) / slope;
    yield -= change;
    if (fabs(change) < 1e-10) break;
  }
  yields[i] = yield;
}

uint rotate_right(uint x, int n) { return (x >> n) | (x << (32 - n)); }

// The compression of one block of 16 words for each work-item.
kernel void sha256(global const uint* blocks, global const uint* initial,
                   global const uint* constants, global uint* digests, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  uint w[64];
  for (int t = 0; t < 16; ++t) w[t] = blocks[i * 16 + t];
  for (int t = 16; t < 64; ++t) {
    uint s0 = rotate_right(w[t - 15], 7) ^ rotate_right(w[t - 15], 18) ^ (w[t - 15] >> 3);
    uint s1 = rotate_right(w[t - 2], 17) ^ rotate_right(w[t - 2], 19) ^ (w[t - 2] >> 10);
    w[t] = w[t - 16] + s0 + w[t - 7] + s1;
  }
  uint a = initial[0], b = initial[1], c = initial[2], d = initial[3];
  uint e = initial[4], f = initial[5], g = initial[6], h = initial[7];
  for (int t = 0; t < 64; ++t) {
    uint s1 = rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25);
    uint s0 = rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22);
    uint t1 = h + s1 + ((e & f) ^ (~e & g)) + constants[t] + w[t];
    uint t2 = s0 + ((a & b) ^ (a & c) ^ (b & c));
    h = g;
    g = f;
    f = e;
    e = d + t1;
    d = c;
    c = b;
    b = a;
    a = t1 + t2;
  }
  digests[i * 8] = initial[0] + a;
  digests[i * 8 + 1] = initial[1] + b;
  digests[i * 8 + 2] = initial[2] + c;
  digests[i * 8 + 3] = initial[3] + d;
  digests[i * 8 + 4] = initial[4] + e;
  digests[i * 8 + 5] = initial[5] + f;
  digests[i * 8 + 6] = initial[6] + g;
  digests[i * 8 + 7] = initial[7] + h;
}

typedef struct {
  uint key;
  int value;
} Slot;

// Linear probing. A key of 0 marks an empty slot.
kernel void hash_lookup(global const Slot* table, global const uint* keys, global int* values,
                        int capacity, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  uint key = keys[i];
  uint hash = (key ^ (key >> 16)) * 0x85ebca6bu;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35u;
  int at = (hash ^ (hash >> 16)) % capacity;
  while (table[at].key != key && table[at].key != 0u) at = (at + 1) % capacity;
  values[i] = table[at].key == key ? table[at].value : -1;
}
