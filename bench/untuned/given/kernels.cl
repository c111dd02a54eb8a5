// The given batch in OpenCL C. kernels.hpp has the same kernels, statement for statement.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void gemm(global const float* a, global const float* b, global float* c, float alpha,
                 float beta, int n) {
  int col = get_global_id(0), row = get_global_id(1);
  if (row >= n || col >= n) return;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = alpha * sum + beta * c[row * n + col];
}

kernel void atax_rows(global const float* a, global const float* x, global float* y, int n) {
  int row = get_global_id(0);
  if (row >= n) return;
  float sum = 0;
  for (int j = 0; j < n; ++j) sum += a[row * n + j] * x[j];
  y[row] = sum;
}

kernel void spmv_csr(global const int* starts, global const int* columns,
                     global const float* values, global const float* x, global float* y, int rows) {
  int row = get_global_id(0);
  if (row >= rows) return;
  float sum = 0;
  for (int e = starts[row], end = starts[row + 1]; e < end; ++e) sum += values[e] * x[columns[e]];
  y[row] = sum;
}

kernel void hotspot(global const float* heat, global const float* power, global float* next,
                    int n) {
  local float tile[18 * 18];
  int tx = get_local_id(0), ty = get_local_id(1);
  int x = get_global_id(0), y = get_global_id(1);
  int at = (ty + 1) * 18 + tx + 1;
  tile[at] = heat[y * n + x];
  if (tx == 0) tile[at - 1] = heat[y * n + max(x - 1, 0)];
  if (tx == 15) tile[at + 1] = heat[y * n + min(x + 1, n - 1)];
  if (ty == 0) tile[at - 18] = heat[max(y - 1, 0) * n + x];
  if (ty == 15) tile[at + 18] = heat[min(y + 1, n - 1) * n + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  float here = tile[at];
  float across = tile[at - 1] + tile[at + 1] - 2 * here;
  float down = tile[at - 18] + tile[at + 18] - 2 * here;
  next[y * n + x] =
      here + 0.1f * (power[y * n + x] + 0.9f * across + 1.1f * down + 0.01f * (300 - here));
}

kernel void bitonic_step(global int* keys, int distance, int run) {
  int i = get_global_id(0);
  int partner = i ^ distance;
  if (partner > i) {
    int mine = keys[i], theirs = keys[partner];
    if ((mine > theirs) == ((i & run) == 0)) {
      keys[i] = theirs;
      keys[partner] = mine;
    }
  }
}

typedef struct {
  float x, y, z;
} Point;

kernel void kmeans_assign(global const Point* points, global const Point* centres,
                          global int* owner, int n, int k) {
  int i = get_global_id(0);
  if (i >= n) return;
  Point p = points[i];
  float nearest = 1e30f;
  int best = 0;
  for (int c = 0; c < k; ++c) {
    Point centre = centres[c];
    float dx = p.x - centre.x, dy = p.y - centre.y, dz = p.z - centre.z;
    float distance = dx * dx + dy * dy + dz * dz;
    if (distance < nearest) {
      nearest = distance;
      best = c;
    }
  }
  owner[i] = best;
}

kernel void rgb_to_grey(global const uchar* rgb, global uchar* grey, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  int pixel = y * width + x;
  int r = rgb[3 * pixel], g = rgb[3 * pixel + 1], b = rgb[3 * pixel + 2];
  grey[pixel] = (77 * r + 150 * g + 29 * b + 128) >> 8;
}

kernel void stencil3d(global const double* from, global double* to, int n) {
  int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1 && z > 0 && z < n - 1) {
    int at = (z * n + y) * n + x;
    double around = from[at - 1] + from[at + 1] + from[at - n] + from[at + n] + from[at - n * n] +
                    from[at + n * n];
    to[at] = 0.4 * from[at] + 0.1 * around;
  }
}

// A step of a permuted congruential generator, as a number in [0, 1).
float next_uniform(uint* state) {
  *state = *state * 747796405u + 2891336453u;
  uint word = ((*state >> ((*state >> 28) + 4)) ^ *state) * 277803737u;
  return (float)(((word >> 22) ^ word) >> 8) * 0x1p-24f;
}

kernel void monte_carlo(global int* hits, int n, int samples) {
  int i = get_global_id(0);
  if (i >= n) return;
  uint state = (uint)i * 2654435761u;
  int inside = 0;
  for (int s = 0; s < samples; ++s) {
    float x = next_uniform(&state);
    float y = next_uniform(&state);
    if (x * x + y * y < 1) inside += 1;
  }
  hits[i] = inside;
}

typedef struct {
  Point centre;
  float radius;
} Sphere;

float inner(Point a, Point b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
Point scaled(Point a, float s) { return (Point){a.x * s, a.y * s, a.z * s}; }
Point minus(Point a, Point b) { return (Point){a.x - b.x, a.y - b.y, a.z - b.z}; }

// How far along the ray the sphere is; negative for a miss.
float intersect(Sphere sphere, Point origin, Point direction) {
  Point offset = minus(sphere.centre, origin);
  float along = inner(offset, direction);
  float gap = along * along - inner(offset, offset) + sphere.radius * sphere.radius;
  float distance = -1;
  if (gap > 0) distance = along - sqrt(gap);
  return distance;
}

kernel void ray_spheres(global const Sphere* spheres, global float* image, int count, int side) {
  int x = get_global_id(0), y = get_global_id(1);
  Point eye = {0, 0, 0}, light = {0.48f, 0.6f, -0.64f};
  Point through = {(float)x / side - 0.5f, (float)y / side - 0.5f, 1};
  Point ray = scaled(through, rsqrt(inner(through, through)));
  float nearest = 1e30f, shade = 0;
  int hit = -1;
  for (int s = 0; s < count; ++s) {
    float distance = intersect(spheres[s], eye, ray);
    if (distance > 0 && distance < nearest) {
      nearest = distance;
      hit = s;
    }
  }
  if (hit >= 0) {
    Sphere sphere = spheres[hit];
    Point spot = scaled(ray, nearest);
    shade = 0.1f + fmax(inner(minus(spot, sphere.centre), light) / sphere.radius, 0.0f);
    for (int s = 0; s < count; ++s) {
      if (s != hit && intersect(spheres[s], spot, light) > 0) {
        shade = 0.1f;
        break;
      }
    }
  }
  image[y * side + x] = shade;
}

kernel void bfs_step(global const int* starts, global const int* edges, global const uchar* visited,
                     global uchar* frontier, global uchar* next, global int* cost, int nodes) {
  int node = get_global_id(0);
  if (node < nodes && frontier[node] != 0) {
    frontier[node] = 0;
    for (int e = starts[node], end = starts[node + 1]; e < end; ++e) {
      int other = edges[e];
      if (visited[other] == 0) {
        cost[other] = cost[node] + 1;
        next[other] = 1;
      }
    }
  }
}

kernel void blelloch_scan(global const int* from, global int* to) {
  local int tree[512];
  int me = get_local_id(0), base = get_group_id(0) * 512;
  tree[2 * me] = from[base + 2 * me];
  tree[2 * me + 1] = from[base + 2 * me + 1];
  int stride = 1;
  for (int active = 256; active > 0; active >>= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < active) tree[stride * (2 * me + 2) - 1] += tree[stride * (2 * me + 1) - 1];
    stride *= 2;
  }
  if (me == 0) tree[511] = 0;
  for (int active = 1; active <= 256; active *= 2) {
    stride >>= 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < active) {
      int left = stride * (2 * me + 1) - 1, right = stride * (2 * me + 2) - 1;
      int carried = tree[left];
      tree[left] = tree[right];
      tree[right] += carried;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  to[base + 2 * me] = tree[2 * me];
  to[base + 2 * me + 1] = tree[2 * me + 1];
}
