// The second batch in OpenCL C. kernels.hpp has the same kernels, statement for statement.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Reflects a coordinate that is just outside [0, n).
int mirrored(int i, int n) { return i < 0 ? -i : i >= n ? 2 * n - 2 - i : i; }

// Malvar's demosaicing of an RGGB sensor image to RGB.
kernel void bayer_demosaic(global const uchar* raw, global uchar* rgb, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
#define AT(dx, dy) (int)raw[mirrored(y + (dy), height) * width + mirrored(x + (dx), width)]
  int centre = AT(0, 0);
  int h1 = AT(-1, 0) + AT(1, 0), v1 = AT(0, -1) + AT(0, 1);
  int h2 = AT(-2, 0) + AT(2, 0), v2 = AT(0, -2) + AT(0, 2);
  int corners = AT(-1, -1) + AT(1, -1) + AT(-1, 1) + AT(1, 1);
  int r = 0, g = 0, b = 0;
  if (x % 2 == y % 2) {
    g = 8 * centre + 4 * (h1 + v1) - 2 * (h2 + v2);
    int opposite = 12 * centre + 4 * corners - 3 * (h2 + v2);
    if (y % 2 == 0) { r = 16 * centre; b = opposite; }
    else { r = opposite; b = 16 * centre; }
  } else {
    g = 16 * centre;
    int across = 10 * centre + 8 * h1 - 2 * (h2 + corners) + v2;
    int down = 10 * centre + 8 * v1 - 2 * (v2 + corners) + h2;
    if (y % 2 == 0) { r = across; b = down; } else { r = down; b = across; }
  }
  int pixel = 3 * (y * width + x);
  rgb[pixel] = clamp((r + 8) / 16, 0, 255);
  rgb[pixel + 1] = clamp((g + 8) / 16, 0, 255);
  rgb[pixel + 2] = clamp((b + 8) / 16, 0, 255);
}

// The Hough transform: each edge pixel votes for every line through it.
kernel void hough_lines(global const uchar* edges, global const float* cosines,
                        global const float* sines, global int* votes, int width, int height,
                        int angles, int radii) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x < width && y < height && edges[y * width + x] != 0) {
    float fx = x - width / 2, fy = y - height / 2;
    for (int a = 0; a < angles; ++a) {
      int radius = (int)rint(fma(fx, cosines[a], fy * sines[a])) + radii / 2;
      atomic_add(&votes[a * radii + radius], 1);
    }
  }
}

// Stereo block matching: the best of 24 disparities by a 5 x 5 sum of absolute differences.
kernel void stereo_match(global const uchar* left, global const uchar* right,
                         global uchar* disparity, int width, int height) {
  enum { radius = 2, shifts = 24 };
  enum { rows = 8 + 2 * radius, left_pitch = 32 + 2 * radius, right_pitch = left_pitch + shifts };
  local uchar left_tile[rows * left_pitch], right_tile[rows * right_pitch];
  int tx = get_local_id(0), ty = get_local_id(1);
  int x0 = get_group_id(0) * 32, y0 = get_group_id(1) * 8;
  for (int j = ty; j < rows; j += 8) {
    int row = clamp(y0 + j - radius, 0, height - 1) * width;
    for (int i = tx; i < left_pitch; i += 32)
      left_tile[j * left_pitch + i] = left[row + clamp(x0 + i - radius, 0, width - 1)];
    for (int i = tx; i < right_pitch; i += 32)
      right_tile[j * right_pitch + i] = right[row + clamp(x0 + i - radius - shifts, 0, width - 1)];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  int x = x0 + tx, y = y0 + ty;
  if (x >= width || y >= height) return;
  int lowest = 1 << 30, best = 0;
  for (int d = 0; d < shifts; ++d) {
    int cost = 0;
#pragma unroll
    for (int j = 0; j <= 2 * radius; ++j)
#pragma unroll
      for (int i = 0; i <= 2 * radius; ++i)
        cost += abs((int)left_tile[(ty + j) * left_pitch + tx + i] -
                    (int)right_tile[(ty + j) * right_pitch + tx + i + shifts - d]);
    if (cost < lowest) {
      lowest = cost;
      best = d;
    }
  }
  disparity[y * width + x] = best;
}

// A round of Jones and Plassmann's colouring: a node that outranks its uncoloured neighbours takes
// the first free colour.
kernel void colouring_round(global const int* starts, global const int* neighbours,
                            global const int* priority, global const int* colours, global int* next,
                            global int* remaining, int nodes) {
  int node = get_global_id(0);
  if (node >= nodes) return;
  int colour = colours[node];
  if (colour < 0) {
    uchar taken[32];
    for (int c = 0; c < 32; ++c) taken[c] = 0;
    int mine = priority[node];
    bool wins = true;
    for (int e = starts[node], end = starts[node + 1]; e < end; ++e) {
      int other = neighbours[e];
      int theirs = colours[other];
      if (theirs >= 0) {
        taken[theirs] = 1;
      } else if (priority[other] > mine) {
        wins = false;
        break;
      }
    }
    if (wins) {
      colour = 0;
      while (taken[colour] != 0) colour += 1;
    } else {
      atomic_add(&remaining[0], 1);
    }
  }
  next[node] = colour;
}

// A sampled dense product: the error of a low-rank model at each known rating.
kernel void sddmm_residual(global const int* users, global const int* items,
                           global const float* ratings, global const float* user_factors,
                           global const float* item_factors, global float* residuals, int count,
                           int rank) {
  int first = get_global_id(0), stride = get_global_size(0);
  for (int e = first; e < count; e += stride) {
    int user = users[e] * rank, item = items[e] * rank;
    float predicted = 0;
    for (int k = 0; k < rank; ++k) predicted += user_factors[user + k] * item_factors[item + k];
    residuals[e] = ratings[e] - predicted;
  }
}

// Weighted random walks on a graph, which end with -1 at a node that has no edges.
kernel void random_walks(global const int* starts, global const int* targets,
                         global const float* cumulative, global const int* origins,
                         global int* paths, int walkers, int hops) {
  int walker = get_global_id(0);
  if (walker >= walkers) return;
  uint state = (uint)walker * 0x9e3779b9u | 1u;
  int node = origins[walker];
  for (int hop = 0; hop < hops; ++hop) {
    paths[walker * hops + hop] = node;
    if (node < 0) continue;
    int low = starts[node], high = starts[node + 1] - 1;
    if (high < low) {
      node = -1;
      continue;
    }
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    float draw = (float)(state >> 8) * 0x1p-24f * cumulative[high];
    while (low < high) {
      int middle = (low + high) / 2;
      if (cumulative[middle] <= draw) low = middle + 1; else high = middle;
    }
    node = targets[low];
  }
}

typedef struct {
  float x, y, vx, vy, vz, charge;
} Ion;

typedef struct {
  float ex, ey, bz;
} MeshField;

// The Boris push of a particle-in-cell code, with fields interpolated from a periodic mesh.
kernel void boris_push(global Ion* ions, global const MeshField* mesh, int count, int nx, int ny,
                       float dt) {
  int i = get_global_id(0);
  if (i >= count) return;
  Ion p = ions[i];
  int cx = (int)p.x, cy = (int)p.y;
  float fx = p.x - cx, fy = p.y - cy;
  float ex = 0, ey = 0, bz = 0;
#pragma unroll
  for (int dy = 0; dy < 2; ++dy) {
#pragma unroll
    for (int dx = 0; dx < 2; ++dx) {
      MeshField f = mesh[(cy + dy) % ny * nx + (cx + dx) % nx];
      float weight = (dx ? fx : 1 - fx) * (dy ? fy : 1 - fy);
      ex += weight * f.ex;
      ey += weight * f.ey;
      bz += weight * f.bz;
    }
  }
  float kick = 0.5f * dt * p.charge;
  float ux = p.vx + kick * ex, uy = p.vy + kick * ey;
  float t = kick * bz * rsqrt(1 + ux * ux + uy * uy + p.vz * p.vz);
  float s = 2 * t / (1 + t * t);
  float wx = ux + uy * t, wy = uy - ux * t;
  p.vx = ux + wy * s + kick * ex;
  p.vy = uy - wx * s + kick * ey;
  float drift = dt * rsqrt(1 + p.vx * p.vx + p.vy * p.vy + p.vz * p.vz);
  p.x += drift * p.vx;
  p.y += drift * p.vy;
  float lx = nx, ly = ny;
  if (p.x < 0) p.x += lx; else if (p.x >= lx) p.x -= lx;
  if (p.y < 0) p.y += ly; else if (p.y >= ly) p.y -= ly;
  ions[i] = p;
}

typedef struct {
  double mass, momentum, energy;
} Gas;

// Harten, Lax and van Leer's flux between two cells of an ideal gas.
Gas hll_flux(Gas l, Gas r) {
  double ul = l.momentum / l.mass, ur = r.momentum / r.mass;
  double pl = 0.4 * (l.energy - 0.5 * l.momentum * ul),
         pr = 0.4 * (r.energy - 0.5 * r.momentum * ur);
  double cl = sqrt(1.4 * pl / l.mass), cr = sqrt(1.4 * pr / r.mass);
  double sl = fmin(ul - cl, ur - cr), sr = fmax(ul + cl, ur + cr);
  Gas fl = {l.momentum, l.momentum * ul + pl, (l.energy + pl) * ul};
  Gas fr = {r.momentum, r.momentum * ur + pr, (r.energy + pr) * ur};
  Gas flux = fl;
  if (sr <= 0) {
    flux = fr;
  } else if (sl < 0) {
    double scale = 1 / (sr - sl);
    flux.mass = (sr * fl.mass - sl * fr.mass + sl * sr * (r.mass - l.mass)) * scale;
    flux.momentum =
        (sr * fl.momentum - sl * fr.momentum + sl * sr * (r.momentum - l.momentum)) * scale;
    flux.energy = (sr * fl.energy - sl * fr.energy + sl * sr * (r.energy - l.energy)) * scale;
  }
  return flux;
}

// A finite-volume step of the Euler equations in a tube, with each face's flux shared in the cube.
kernel void euler_hll(global const Gas* cells, global Gas* next, int n, double dt_over_dx) {
  local Gas faces[129];
  int me = get_local_id(0), i = get_global_id(0);
  if (i < n) {
    faces[me] = hll_flux(cells[max(i - 1, 0)], cells[i]);
    if (me == 127 || i == n - 1) faces[me + 1] = hll_flux(cells[i], cells[min(i + 1, n - 1)]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (i < n) {
    Gas west = faces[me], east = faces[me + 1];
    Gas cell = cells[i];
    cell.mass -= dt_over_dx * (east.mass - west.mass);
    cell.momentum -= dt_over_dx * (east.momentum - west.momentum);
    cell.energy -= dt_over_dx * (east.energy - west.energy);
    next[i] = cell;
  }
}

typedef struct {
  double balance, rate, age, term;
} Loan;

// The present value and average life of mortgages that are prepaid faster as market rates fall.
kernel void mortgage_value(global const Loan* loans, global const double* market,
                           global double* values, global double* lives, int count) {
  int i = get_global_id(0);
  if (i >= count) return;
  Loan loan = loans[i];
  int months = (int)(loan.term - loan.age);
  double monthly = loan.rate / 12;
  double payment = loan.balance * monthly / (1 - pow(1 + monthly, loan.age - loan.term));
  double balance = loan.balance, discount = 1, value = 0, life = 0;
  for (int month = 0; month < months; ++month) {
    double rate = market[month];
    double elapsed = month + 1;
    double seasoning = fmin((loan.age + elapsed) / 30, 1.0);
    double yearly = seasoning * (0.28 + 0.14 * atan(120 * (loan.rate - rate) - 1.5));
    double share = 1 - pow(1 - yearly, 1.0 / 12);
    double interest = balance * monthly;
    double scheduled = fmin(payment - interest, balance);
    double principal = scheduled + share * (balance - scheduled);
    discount /= 1 + rate / 12;
    value += discount * (interest + principal);
    life += elapsed * principal;
    balance -= principal;
    payment *= 1 - share;
    if (balance < 1) break;
  }
  values[i] = value;
  lives[i] = life / (12 * loan.balance);
}

typedef struct {
  int profit, drawdown, trades;
} Outcome;

// A backtest of a moving-average crossover, in cents, for each pair of windows and each asset.
kernel void crossover_backtest(global const int* prices, global Outcome* outcomes, int days,
                               int fasts, int slows, int fee) {
  int x = get_global_id(0), y = get_global_id(1), asset = get_global_id(2);
  if (x >= fasts || y >= slows) return;
  int fast = 2 + x, slow = fasts + 5 + 4 * y, base = asset * days;
  int fast_sum = 0, slow_sum = 0, position = 0, cash = 0, peak = 0, drawdown = 0, trades = 0;
  for (int day = 0; day < days; ++day) {
    int price = prices[base + day];
    fast_sum += price;
    slow_sum += price;
    if (day >= fast) fast_sum -= prices[base + day - fast];
    if (day >= slow) {
      slow_sum -= prices[base + day - slow];
      int wanted = fast_sum * slow > slow_sum * fast ? 1 : -1;
      if (wanted != position) {
        cash -= (wanted - position) * price + fee;
        position = wanted;
        trades += 1;
      }
      int equity = cash + position * price;
      peak = max(peak, equity);
      drawdown = max(drawdown, peak - equity);
    }
  }
  outcomes[(asset * slows + y) * fasts + x] =
      (Outcome){cash + position * prices[base + days - 1], drawdown, trades};
}

// MinHash signatures: a cube for each document, and a unit for each universal hash function.
kernel void minhash(global const int* starts, global const uint* shingles,
                    global const uint* multipliers, global const uint* offsets,
                    global uint* signatures, int hashes) {
  local uint staged[128];
  int me = get_local_id(0), document = get_group_id(0);
  int begin = starts[document], end = starts[document + 1];
  ulong a = 0, b = 0;
  if (me < hashes) {
    a = multipliers[me];
    b = offsets[me];
  }
  uint least = 0xffffffffu;
  for (int base = begin; base < end; base += 128) {
    if (base + me < end) staged[me] = shingles[base + me];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0, last = min(end - base, 128); k < last; ++k)
      least = min(least, (uint)((a * staged[k] + b) % 4294967291u));
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (me < hashes) signatures[document * hashes + me] = least;
}

uint rotated(uint x, int by) { return x >> by | x << (32 - by); }

void blake_mix(uint* a, uint* b, uint* c, uint* d, uint x, uint y) {
  *a += *b + x; *d = rotated(*d ^ *a, 16);
  *c += *d;     *b = rotated(*b ^ *c, 12);
  *a += *b + y; *d = rotated(*d ^ *a, 8);
  *c += *d;     *b = rotated(*b ^ *c, 7);
}

// A level of a Merkle tree: each parent is the BLAKE2s hash of its two children.
kernel void blake2s_parents(global const uint* children, global const uchar* sigma,
                            global uint* parents, int count, int rounds) {
  const uint iv[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                      0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  int node = get_global_id(0);
  if (node >= count) return;
  uint m[16];
#pragma unroll
  for (int k = 0; k < 16; ++k) m[k] = children[16 * node + k];
  const uint h[8] = {iv[0] ^ 0x01010020, iv[1], iv[2], iv[3], iv[4], iv[5], iv[6], iv[7]};
  uint v[16] = {h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7],
                iv[0], iv[1], iv[2], iv[3], iv[4] ^ 64, iv[5], ~iv[6], iv[7]};
  for (int r = 0; r < rounds; ++r) {
    int s = 16 * r;
    blake_mix(&v[0], &v[4], &v[8], &v[12], m[sigma[s]], m[sigma[s + 1]]);
    blake_mix(&v[1], &v[5], &v[9], &v[13], m[sigma[s + 2]], m[sigma[s + 3]]);
    blake_mix(&v[2], &v[6], &v[10], &v[14], m[sigma[s + 4]], m[sigma[s + 5]]);
    blake_mix(&v[3], &v[7], &v[11], &v[15], m[sigma[s + 6]], m[sigma[s + 7]]);
    blake_mix(&v[0], &v[5], &v[10], &v[15], m[sigma[s + 8]], m[sigma[s + 9]]);
    blake_mix(&v[1], &v[6], &v[11], &v[12], m[sigma[s + 10]], m[sigma[s + 11]]);
    blake_mix(&v[2], &v[7], &v[8], &v[13], m[sigma[s + 12]], m[sigma[s + 13]]);
    blake_mix(&v[3], &v[4], &v[9], &v[14], m[sigma[s + 14]], m[sigma[s + 15]]);
  }
#pragma unroll
  for (int k = 0; k < 8; ++k) parents[8 * node + k] = h[k] ^ v[k] ^ v[k + 8];
}
