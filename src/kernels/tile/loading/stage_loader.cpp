// The copy mechanism, and the loader that hands it a strategy's tasks.

#include "kiln/kernels/stage_loader.hpp"

#include "kernels/messages.hpp"
#include "kernels/tile/memory/memory.hpp"

namespace kiln::kernels {
namespace {

constexpr int most_stages = 8;
/// More tasks would not stay in registers, and each adds its own code.
constexpr Index most_precomputed = 8;

struct Ends {
  const SharedMemory& to;
  const GlobalMemory& from;
};

Ends ends_of(const Tile& to, const Tile& from) {
  const auto* shared = memory_of<SharedMemory>(to);
  const auto* global = memory_of<GlobalMemory>(from);
  if (shared == nullptr || global == nullptr || to.type() != from.type() ||
      to.rows() != from.rows() || to.columns() != from.columns() ||
      shared->preferred().column_major != global->preferred().column_major) {
    fail(
        "an async copy goes from a global tile to a shared one with the same type, sides and major "
        "axis");
  }
  return {*shared, *global};
}

bool stages_words(const OperandFacts& facts, const StageConfig& config) {
  return facts.packing.bits != 0 && !config.synchronous;
}

Geometry stage_geometry(const OperandFacts& facts, const StageConfig& config) {
  const Index values = stages_words(facts, config) ? values_in_word(facts.type, facts.packing) : 1;
  const Index down = facts.column_major ? values : 1;
  const Index across = facts.column_major ? 1 : values;
  return {config.synchronous.value_or(facts.type),
          config.rows / down,
          config.columns / across,
          {config.layout.value_or(config.strategy->layout()), facts.column_major,
           config.tile_rows / std::gcd(config.tile_rows, down),
           config.tile_columns / std::gcd(config.tile_columns, across)}};
}

Geometry scale_geometry(const OperandFacts& facts, const StageConfig& config) {
  return {facts.scale_type, scales_along(config.rows, facts.packing.block_rows),
          scales_along(config.columns, facts.packing.block_columns)};
}

StageShape shape_of(const OperandFacts& facts, const Geometry& stage, Index units) {
  return {stage.runs(),
          stage.length(),
          stage.type,
          std::gcd(facts.piece, stage.contiguous_length()),
          stage.layout.order,
          stage.swizzle(),
          units};
}

/// The checks that depend neither on the tensor's strides nor on the strategy's own rules.
std::optional<Refusal> validate_sides(const OperandFacts& facts, const StageConfig& config) {
  if (config.strategy == nullptr) {
    return refusal("a stage loader needs a strategy");
  }
  if (config.stages < 2 || config.stages > most_stages) {
    return refusal("a ring has 2 to {} stages, not {}", most_stages, config.stages);
  }
  if (config.rows < 1 || config.columns < 1 || config.tile_rows < 1 || config.tile_columns < 1 ||
      config.rows % config.tile_rows != 0 || config.columns % config.tile_columns != 0) {
    return refusal("a stage of {}x{} cannot be cut into tiles of {}x{}", config.rows,
                   config.columns, config.tile_rows, config.tile_columns);
  }
  if (config.synchronous && config.strategy->moves_boxes()) {
    return refusal("the strategy '{}' moves boxes, which a synchronous loader cannot",
                   config.strategy->name());
  }
  // Each cube's share of a multicast must be whole periods of the swizzle.
  if (const Index runs = facts.column_major ? config.columns : config.rows;
      config.cluster != 1 && (config.cluster == 0 || !config.strategy->moves_boxes() ||
                              facts.packing.bits != 0 || runs % (Index{8} * config.cluster) != 0)) {
    return refusal(
        "{} cubes can share only boxes of plain values, in 8 runs or a multiple each, "
        "and '{}' fills {} runs",
        config.cluster, config.strategy->name(), runs);
  }
  if (!stages_words(facts, config)) {
    return {};
  }
  const Packing& packing = facts.packing;
  const Index values = values_in_word(facts.type, packing);
  if (const Index length = facts.column_major ? config.rows : config.columns;
      length % values != 0) {
    return refusal("a stage's runs of {} values are not whole words of {}", length, values);
  }
  const auto nests = [](Index side, Index block) { return block % side == 0 || side % block == 0; };
  if (!nests(config.rows, packing.block_rows) || !nests(config.columns, packing.block_columns)) {
    return refusal("a stage of {}x{} lies across the edges of blocks of {}x{}", config.rows,
                   config.columns, packing.block_rows, packing.block_columns);
  }
  return {};
}

const GlobalMemory& tensor_behind(const Tile& source) {
  const auto* packed = memory_of<PackedMemory>(source);
  const auto* global = memory_of<GlobalMemory>(packed != nullptr ? packed->words() : source);
  if (global == nullptr) {
    fail("a stage loader reads a global or a packed tile");
  }
  return *global;
}

StageConfig checked(const Tile& source, MatrixRole role, const StageConfig& config) {
  if (const auto problem = validate_sides(tensor_behind(source).facts(), config)) {
    fail(problem->reason);
  }
  if (config.cluster != 1 && config.cluster != u32(cluster_dim())) {
    fail(format("a loader for {} cubes is in a cluster of {}", config.cluster, cluster_dim()));
  }
  if (role == MatrixRole::accumulator) {
    fail("a stage loader loads a left or a right operand");
  }
  if (source.rows() != config.rows || source.columns() != config.columns) {
    fail(format("a stage of {}x{} cannot hold a tile of {}x{}", config.rows, config.columns,
                source.rows(), source.columns()));
  }
  return config;
}

}  // namespace

bool CopyMechanism::takes_slice(const Tile& to, const Tile& from, const Team& team) const {
  const Ends ends = ends_of(to, from);
  const OperandFacts& facts = ends.from.facts();
  const Index length = facts.column_major ? to.rows() : to.columns();
  const bool is_one_run = length == to.rows() * to.columns();
  if (!barrier_ || ends.from.is_mapped() || !facts.is_contiguous || !is_one_run) {
    return false;
  }
  const bool is_cooperative = barrier_->level() == BarrierLevel::cooperative;
  return length > facts.piece && ends.to.geometry().contiguous_length() % length == 0 &&
         team.size == (is_cooperative ? Index(cube_dim()) : 1);
}

bool CopyMechanism::shortens(const Tile& to, const Tile& from, const Team& team) const {
  return takes_slice(to, from, team) && ends_of(to, from).from.is_masked();
}

void CopyMechanism::start(const Tile& to, const Tile& from, const Team& team, bool for_cluster) {
  const Ends ends = ends_of(to, from);
  const bool column_major = ends.from.facts().column_major;
  if (ends.from.is_mapped()) {
    if (!barrier_) {
      fail("a Pipeline cannot wait for a box. Use a Barrier");
    }
    const Choice<TileNumber> number({to.type()});
    const Box box = {u32(column_major ? to.columns() : to.rows()),
                     u32(column_major ? to.rows() : to.columns()), ends.to.geometry().swizzle()};
    if_(team.me == 0, [&] {
      const auto load = for_cluster ? load_box_for_cluster<TileNumber> : load_box<TileNumber>;
      load(ends.to.array(), ends.to.corner(to), ends.from.tensor(),
           ends.from.indices(from.row(), from.column()), box, *barrier_);
    });
    return;
  }
  if (for_cluster) {
    fail("only a mapped tile can be loaded for a cluster");
  }
  has_copies_ = true;
  const bool is_slice = takes_slice(to, from, team);
  const Index widest = is_slice ? ends.from.facts().line_width : ends.from.facts().piece;
  const LineShape shape = fitted({std::gcd(widest, ends.to.preferred().width), column_major}, to);
  const Choice<TileLine> piece(line_of(to.type(), shape.width));
  const InOut<TileLine> lines = ends.to.array().as<TileLine>();
  if (is_slice) {
    barrier_->copy(lines.slice(ends.to.line_index(to.row(), to.column()),
                               to.rows() * to.columns() / shape.width),
                   ends.from.slice(from));
    return;
  }
  for_each_line(to, shape, team, [&](const Val<Index>& row, const Val<Index>& column) {
    ends.from.start_line_copy(lines, ends.to.line_index(to.row() + row, to.column() + column),
                              from.row() + row, from.column() + column);
  });
}

void CopyMechanism::expect(Index bytes) const {
  if (!barrier_) {
    fail("a Pipeline cannot wait for a box. Use a Barrier");
  }
  barrier_->arrive_expecting(bytes);
}

void CopyMechanism::commit() const {
  if (pipeline_) {
    pipeline_->commit();
  } else if (has_copies_) {
    barrier_->arrive_after_copies();
  } else {
    barrier_->arrive();
  }
}

Tile StageReader::tile(const Val<Index>& row, const Val<Index>& column) const {
  return whole_.part(row * tile_rows_, column * tile_columns_, tile_rows_, tile_columns_);
}

struct StageLoader::State {
  State(const Tile& its_source, MatrixRole its_role, const StageConfig& its_config,
        const Team& its_team)
      : config(checked(its_source, its_role, its_config)),
        source(its_source),
        role(its_role),
        team(its_team),
        facts(tensor_behind(its_source).facts()),
        packed(config.synchronous ? nullptr : memory_of<PackedMemory>(its_source)),
        geometry(stage_geometry(facts, config)),
        ring(SharedMemory::allocate(geometry, config.stages)),
        job(config.strategy->job(shape_of(facts, geometry, team.size), team.me)) {
    if (packed != nullptr) {
      scale_ring = SharedMemory::allocate(scale_geometry(facts, config), config.stages);
    }
    const Index precomputed = config.precomputed ? std::min(job.tasks, most_precomputed) : 0;
    for (Index number = 0; number < precomputed; ++number) {
      tasks.push_back(job.task(number));
    }
  }

  Tile view() const {
    const bool is_left = role == MatrixRole::left;
    return source->part(is_left ? Val<Index>(0) : +along, is_left ? +along : Val<Index>(0),
                        config.rows, config.columns);
  }
  /// What is copied to a buffer: the view, or its words if it is staged packed.
  Tile staged_view() const { return packed != nullptr ? packed->words_of(view()) : view(); }
  Tile buffer(const Val<Index>& stage) const { return SharedMemory::tile(ring, geometry, stage); }
  Tile scales(const Val<Index>& stage) const {
    return SharedMemory::tile(*scale_ring, scale_geometry(facts, config), stage);
  }

  Tile transfer(const Tile& whole, const Task& task) const {
    const Index runs = job.runs / config.cluster;
    const Val<Index> run = config.cluster == 1 ? task.run : task.run + cluster_pos() * runs;
    return facts.column_major ? whole.part(task.first, run, job.length, runs)
                              : whole.part(run, task.first, runs, job.length);
  }
  Team transfer_team() const {
    return config.strategy->level() == BarrierLevel::cooperative ? team : Team::unit();
  }

  StageConfig config;
  /// Always set. It is optional only so that `move_view` can replace it: a Tile cannot be assigned.
  std::optional<Tile> source;
  MatrixRole role;
  Team team;
  OperandFacts facts;
  /// Null unless the buffers hold words.
  const PackedMemory* packed;
  Geometry geometry;
  InOut<TileNumber> ring;
  std::optional<InOut<TileNumber>> scale_ring;
  Job job;
  /// The precomputed tasks.
  std::vector<Task> tasks;
  Var<Index> along = 0;
};

std::optional<Refusal> StageLoader::validate(const Operand& operand, const StageConfig& config,
                                             Index units, const Target& target) {
  const OperandFacts facts = usable_facts(operand.facts(), target);
  if (facts.is_decoded) {
    return refusal("a stage loader takes no decoded operand");
  }
  if (auto problem = validate_sides(facts, config)) {
    return problem;
  }
  const StageShape shape = shape_of(facts, stage_geometry(facts, config), units);
  if (const auto problem = config.strategy->validate(shape, operand.argument())) {
    return Refusal{
        format("the strategy '{}' does not fit: {}", config.strategy->name(), problem->reason)};
  }
  return {};
}

u64 StageLoader::shared_bytes(const OperandFacts& facts, const StageConfig& config) {
  const u64 scales = stages_words(facts, config) ? scale_geometry(facts, config).bytes() : 0;
  return (stage_geometry(facts, config).bytes() + scales) * config.stages;
}

StageLoader::StageLoader(const Tile& source, MatrixRole role, const StageConfig& config,
                         const Team& team)
    : state_(std::make_unique<State>(source, role, config, team)) {}

StageLoader::~StageLoader() = default;

const StageConfig& StageLoader::config() const {
  return state_->config;
}

void StageLoader::fill_stage(CopyMechanism& mechanism, const Val<Index>& stage) const {
  const State& state = *state_;
  const bool moves_boxes = state.config.strategy->moves_boxes();
  const Tile to = state.buffer(stage);
  const Tile from = moves_boxes ? state.staged_view().mapped() : state.staged_view();
  if (moves_boxes) {
    if_(state.team.me == 0,
        [&] { mechanism.expect(to.rows() * to.columns() * bytes_of(to.type())); });
  }
  const auto issue = [&](const Task& task) {
    if_(task.is_active, [&] {
      if (state.config.synchronous) {
        copy(state.transfer(to, task), state.transfer(from, task), state.transfer_team());
      } else {
        mechanism.start(state.transfer(to, task), state.transfer(from, task), state.transfer_team(),
                        state.config.cluster > 1);
      }
    });
  };
  for (const Task& task : state.tasks) {
    issue(task);
  }
  if (const auto done = Index(state.tasks.size()); done < state.job.tasks) {
    for (auto number : range(done, state.job.tasks)) {
      issue(state.job.task(number));
    }
  }
  if (state.packed != nullptr) {
    mechanism.start(state.scales(stage), state.packed->scales_of(state.view()), state.team);
  }
}

StageReader StageLoader::reader(const Val<Index>& stage) const {
  const State& state = *state_;
  const StageConfig& config = state.config;
  if (state.packed == nullptr) {
    return {state.buffer(stage), config.tile_rows, config.tile_columns};
  }
  const auto values =
      std::make_shared<PackedMemory>(state.buffer(stage), state.scales(stage), state.facts.packing);
  return {{values, 0, 0, config.rows, config.columns}, config.tile_rows, config.tile_columns};
}

Index StageLoader::step() const {
  return state_->role == MatrixRole::left ? config().columns : config().rows;
}

void StageLoader::advance_view(const Val<Index>& k) {
  state_->along += k;
}

void StageLoader::move_view(const Tile& source) {
  State& state = *state_;
  checked(source, state.role, state.config);
  if (state.facts.packing.bits != 0 || tensor_behind(source).facts().key() != state.facts.key()) {
    fail("a loader's view moves only within one tensor, which is not packed");
  }
  state.source.emplace(source);
  state.along = 0;
}

void StageLoader::clear_stage(const Val<Index>& stage) const {
  const Tile buffer = state_->buffer(stage);
  const LineShape shape = fitted(buffer.memory().preferred(), buffer);
  const Choice<TileLine> line(line_of(buffer.type(), shape.width));
  for_each_line(buffer, shape, state_->team, [&](const Val<Index>& row, const Val<Index>& column) {
    write_line(buffer, row, column, shape, 0);
  });
}

bool StageLoader::needs_clearing(const CopyMechanism& mechanism) const {
  const State& state = *state_;
  if (state.config.synchronous || state.config.strategy->moves_boxes()) {
    return false;
  }
  const Task first = {0, 0, true};
  return mechanism.shortens(state.transfer(state.buffer(0), first),
                            state.transfer(state.staged_view(), first), state.transfer_team());
}

Val<bool> StageLoader::sticks_out() const {
  const State& state = *state_;
  const auto* packed = memory_of<PackedMemory>(*state.source);
  return tensor_behind(*state.source)
      .sticks_out(packed != nullptr ? packed->words_of(state.view()) : state.view());
}

}  // namespace kiln::kernels
