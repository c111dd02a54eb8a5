// The command line of `kiln`. This is the only file that includes CLI11.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "commands.hpp"
#include "core/scalar.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::cli {
namespace {

constexpr int bad_input = 1;
constexpr int bad_command_line = 2;

constexpr const char* main_examples = R"(Examples:
  kiln run saxpy 2 1,2,3 10,20,30
  kiln dump app.cpp --emit ptx
  g++ app.cpp $(kiln flags)
  kiln dump --help)";

constexpr const char* dump_examples = R"(Stages:
  ir      the IR as it was recorded
  passes  the IR after each pass
  opt     the optimised IR
  llvm    LLVM's IR
  ptx     PTX, for sm_80 unless --target says otherwise
  spirv   SPIR-V as text, for vulkan1.3 unless --target says otherwise
  asm     the target's own assembly: x86-64, AArch64, PTX, AMDGPU or SPIR-V
  binary  what the driver loads: a shared object, PTX, a code object or SPIR-V

Examples:
  kiln dump saxpy --emit ir
  kiln dump sum 4096x4096 --axis 0 --type f16 --target gfx942 --emit asm
  kiln dump app.cpp --kernel blur --cube 16x16 --emit passes
  kiln dump app.cpp --target sm_90a --const 100 --emit ptx -o app.ptx
  kiln dump app.cpp --target cpu-avx2 --emit asm -- -Iinclude -DRADIUS=3)";

constexpr const char* build_examples =
    R"(Each combination of the listed values is a variant. A program loads the file with kiln::Module,
or with kiln::load_routines for the library's routines.

Examples:
  kiln build app.cpp --target cpu,sm_80,gfx942 -o app.kbin
  kiln build app.cpp --kernel blur --cube 16x16 --const 1,2,4 --target cpu --add -o app.kbin
  kiln build matmul 64x512 512x512 --type f16,f32 --target cpu,sm_80 --add -o app.kbin
  kiln list app.kbin --long)";

constexpr const char* run_examples = R"(Give one argument for each of the kernel's parameters:
  Val, Const  a number
  In          a .npy file, or numbers with commas between them
  Out, InOut  the same, or the size or shape of an array of zeros: 1000, 480x640
Each Out and InOut is printed, unless -o names a file for it. No other file is written.
A built-in of the library takes its inputs, and makes its outputs. See kiln list --long.

Examples:
  kiln run saxpy 2 1,2,3 10,20,30
  kiln run saxpy 2 x.npy y.npy -o result.npy
  kiln run matmul a.npy b.npy -o c.npy
  kiln run sum x.npy --axis 1
  kiln run app.cpp --kernel blur --cube 16x16 image.npy 480x640 -o blurred.npy
  kiln run cube_sums.cpp --grid 4 x.npy 4)";

constexpr const char* bench_examples =
    R"(The source, the kernel and the arguments are those of kiln run. Nothing is printed or saved.
Bytes are counted from the buffers: an In is read once, an Out written once, and an InOut both.

Examples:
  kiln run random_normal 4096x4096 -o x.npy
  kiln bench softmax x.npy
  kiln bench saxpy 2 x.npy 4096x4096 --device cpu
  kiln bench app.cpp --kernel blur --cube 16x16 x.npy 4096x4096 --seconds 5)";

constexpr const char* lint_examples =
    R"(A device block is a lambda of if_, switch_, while_ or select, the right side of a device && or ||,
or the body of a for over range. Its C++ runs once, while the kernel records. So this finds:
  kiln-host-variable  a change there to a host variable from outside it. Use Var<T>
  kiln-bare-return    a bare return there. Use exit_unit()
A comment NOLINT(CHECK) exempts a line. It needs clang-query.

Examples:
  kiln lint app.cpp
  kiln lint app.cpp blur.hpp -- -Iinclude -DRADIUS=3)";

constexpr const char* list_examples = R"(Examples:
  kiln list
  kiln list app.cpp --long -- -Iinclude)";

constexpr const char* devices_examples = R"(Examples:
  kiln devices
  KILN_CPU_ISA=avx2 kiln devices)";

constexpr const char* flags_examples = R"(Examples:
  g++ app.cpp $(kiln flags) -o app
  cc app.c $(kiln flags --runtime) -o app
  g++ -c app.cpp $(kiln flags --compile) && g++ app.o $(kiln flags --link) -o app)";

constexpr const char* tuning_examples = R"(Examples:
  KILN_TUNE=1 kiln run matmul a.npy b.npy -o c.npy
  kiln tuning export -o choices.txt
  kiln tuning import choices.txt)";

struct Options {
  KernelChoice choice;
  DumpOptions dump;
  BuildOptions build;
  RunOptions run;
  BenchOptions bench;
  Words linted_files;
  std::string choices_file = "-";
  bool long_list = false;
  bool to_compile = false;
  bool to_link = false;
  bool for_small_runtime = false;
};

/// An option that takes one value, and may be absent.
void add_text(CLI::App& command, const char* name, std::optional<std::string>& value,
              const char* kind, const char* help) {
  const auto keep = [&value](const std::string& given) { value = given; };
  command.add_option_function<std::string>(name, keep, help)->type_name(kind);
}

/// An option that may be repeated, with one value each time.
void add_repeated(CLI::App& command, const char* name, Words& values, const char* kind,
                  const char* help) {
  command.add_option(name, values, help)->type_name(kind)->allow_extra_args(false);
}

CLI::Option* add_source(CLI::App& command, KernelChoice& choice) {
  return command
      .add_option("SOURCE", choice.source,
                  "A .cpp, .so or .kir file, or a built-in kernel. Compiler flags follow --")
      ->type_name("");
}

void add_builtin_flags(CLI::App& command, KernelChoice& choice) {
  for (const BuiltinFlag& flag : builtin_flags) {
    const std::string name = std::string("--") + flag.name;
    const auto keep = [&choice, flag](const std::string& given) {
      choice.builtin_flags[flag.name] = given;
    };
    CLI::Option* option = *flag.value == '\0'
                              ? command.add_flag_callback(
                                    name, [keep] { keep(""); }, flag.help)
                              : command.add_option_function<std::string>(name, keep, flag.help)
                                    ->type_name(flag.value);
    option->group("Options of the library's built-ins");
  }
}

void add_kernel_choice(CLI::App& command, KernelChoice& choice) {
  add_source(command, choice)->required();
  add_text(command, "--kernel", choice.name, "NAME",
           "As `kiln list` names it, if there are several");
  add_text(command, "--cube", choice.cube, "X[xY[xZ]]", "Units in a cube (256), or 'blocks'");
  add_repeated(command, "--type", choice.types, "[N=]TYPE", "What Any<N> stands for (f32)");
  add_builtin_flags(command, choice);
}

void add_facts(CLI::App& command, FactOptions& facts) {
  command.add_option("--align", facts.alignment, "How every buffer is aligned (16)")
      ->type_name("BYTES");
  add_repeated(command, "--rank", facts.ranks, "[N=]AXES",
               "The axes of argument N, or of every tensor (2)");
  command.add_flag("--large", facts.large, "Sizes and the grid may reach 2^31");
  command.add_flag("--overlap", facts.overlap, "A written buffer may overlap another");
}

void add_dump(CLI::App& app, Options& all) {
  CLI::App& command = *app.add_subcommand("dump", "Show a kernel at one stage of its compilation");
  DumpOptions& options = all.dump;
  add_kernel_choice(command, all.choice);
  command.add_option("ARGS", options.arguments, "A built-in's inputs: shapes or .npy files")
      ->type_name("");
  add_repeated(command, "--width", all.choice.widths, "[N=]LANES", "The width of Lines<T, N> (4)");
  add_repeated(command, "--const", options.facts.constants, "[N=]VALUE",
               "The Const at argument N (1)");
  command.add_option("--emit", options.stage, "The stage to show")->type_name("STAGE")->required();
  add_text(command, "--target", options.target, "T",
           "cpu, cpu-avx2, sm_80, gfx942, vulkan1.3 ... (cpu)");
  command.add_option("-o,--output", options.output, "Write to a file")->type_name("FILE");
  add_facts(command, options.facts);
  command.footer(dump_examples)->callback([&all] { dump(all.choice, all.dump); });
}

void add_build(CLI::App& app, Options& all) {
  CLI::App& command = *app.add_subcommand("build", "Compile kernels ahead of time into one file");
  BuildOptions& options = all.build;
  add_source(command, all.choice)->required();
  command.add_option("ARGS", options.arguments, "A built-in's inputs: shapes or .npy files")
      ->type_name("");
  add_text(command, "--kernel", all.choice.name, "NAME", "As `kiln list` names it (all)");
  add_repeated(command, "--target", options.targets, "T,...",
               "sm_80, gfx942 ...; cpu and vulkan stand for all of their kind");
  add_repeated(command, "--device", options.devices, "D,...", "A device here, exactly as it is");
  command.add_option("-o,--output", options.output, "The module to write")
      ->type_name("FILE")
      ->required();
  command.add_flag("--add", options.adds, "Keep the other variants that the file has");
  add_repeated(command, "--cube", options.cubes, "X[xY[xZ]],...",
               "Units in a cube (256), or 'blocks'");
  add_repeated(command, "--type", all.choice.types, "[N=]TYPE,...", "What Any<N> stands for (f32)");
  add_repeated(command, "--width", all.choice.widths, "[N=]LANES,...",
               "The width of Lines<T, N> (4)");
  add_repeated(command, "--const", options.facts.constants, "[N=]VALUE,...",
               "The Const at argument N (1)");
  add_facts(command, options.facts);
  command.add_flag("--buffer-grid", options.facts.buffer_grid, "The grid is from a buffer");
  command.add_flag("--no-fallback", options.no_fallback,
                   "Leave out the variant for any alignment, size, overlap and strides");
  add_builtin_flags(command, all.choice);
  command.footer(build_examples)->callback([&all] { build(all.choice, all.build); });
}

/// What `run` and `bench` share.
void add_launch(CLI::App& command, Options& all) {
  RunOptions& options = all.run;
  add_kernel_choice(command, all.choice);
  command.add_option("ARGS", options.arguments, "The kernel's arguments")->type_name("");
  add_repeated(command, "--width", all.choice.widths, "[N=]LANES", "The width of Lines<T, N> (1)");
  add_text(command, "--device", options.device, "D", "As `kiln devices` names it (the best)");
  add_text(command, "--grid", options.grid, "X[xY[xZ]]", "Cubes to launch");
  add_text(command, "--cover", options.cover, "X[xY[xZ]]",
           "Launch cubes for this many units (the buffers)");
  command.get_option("--grid")->excludes("--cover");
}

void add_run(CLI::App& app, Options& all) {
  CLI::App& command = *app.add_subcommand("run", "Launch a kernel on .npy files and numbers");
  add_launch(command, all);
  add_repeated(command, "-o,--output", all.run.outputs, "[N=]FILE",
               "Save the next written buffer, or argument N, as .npy");
  command.footer(run_examples)->callback([&all] { run(all.choice, all.run); });
}

void add_bench(CLI::App& app, Options& all) {
  CLI::App& command = *app.add_subcommand("bench", "Time a kernel, beside the memory's limit");
  add_launch(command, all);
  command.add_option("--seconds", all.bench.seconds, "For how long to take samples (1)")
      ->type_name("S");
  command
      .add_option("--copy-size", all.bench.copy_size,
                  "What the copy that measures the limit moves (268435456)")
      ->type_name("BYTES");
  command.footer(bench_examples)->callback([&all] { bench(all.choice, all.run, all.bench); });
}

void add_lint(CLI::App& app, Options& all) {
  CLI::App& command = *app.add_subcommand("lint", "Find the mistakes that a recording cannot see");
  command.add_option("FILES", all.linted_files, "C++ sources or headers. Compiler flags follow --")
      ->type_name("")
      ->required();
  command.footer(lint_examples)->callback([&all] {
    lint(all.linted_files, all.choice.compiler_flags);
  });
}

void add_queries(CLI::App& app, Options& all) {
  CLI::App* command =
      app.add_subcommand("list", "Name the kernels of a source or a module, or the built-ins");
  add_source(*command, all.choice);
  command->add_flag("-l,--long", all.long_list, "Show parameters and source lines too");
  command->footer(list_examples)->callback([&all] { list(all.choice, all.long_list); });

  command = app.add_subcommand("devices", "Show each device, or why it is missing");
  command->footer(devices_examples)->callback(devices);

  command = app.add_subcommand("flags", "Print the flags that build a one-file program");
  command->add_flag("--compile", all.to_compile, "Only those that compile it");
  command->add_flag("--link", all.to_link, "Only those that link it");
  command->add_flag("--runtime", all.for_small_runtime,
                    "For the small runtime, from C; for C++, add -std=c++20");
  command->footer(flags_examples)->callback([&all] {
    flags(all.to_compile || !all.to_link, all.to_link || !all.to_compile, all.for_small_runtime);
  });
}

void add_tuning(CLI::App& app, Options& all) {
  CLI::App& tuning = *app.add_subcommand("tuning", "Export or import the choices of autotuning");
  tuning.require_subcommand(1)->footer(tuning_examples);

  CLI::App* command = tuning.add_subcommand("export", "Print every stored choice");
  command->add_option("-o,--output", all.choices_file, "Write to a file")->type_name("FILE");
  command->callback([&all] { export_choices(all.choices_file); });

  command = tuning.add_subcommand("import", "Store the choices of an exported file");
  command->add_option("FILE", all.choices_file, "What export wrote")->type_name("")->required();
  command->callback([&all] { import_choices(all.choices_file); });
}

/// CLI11 would split `[1,2]` into two arguments, and take `-inf` or `-.5` for an option.
/// So the list loses its brackets, and the number gains a space in front, which `run` skips.
void protect_numbers(Words& words) {
  const auto starts_with_number = [](const std::string& word) {
    return parse_number(Scalar::f64, word.substr(0, word.find(','))).has_value();
  };
  for (std::string& word : words) {
    if (word.starts_with('[') && word.ends_with(']')) {
      word = word.substr(1, word.size() - 2) + ",";
    }
    if (word.starts_with('-') && starts_with_number(word) && std::isdigit(word[1]) == 0) {
      word.insert(0, " ");
    }
  }
}

int parse_and_run(Words words) {
  CLI::App app("Kiln compiles kernels written in C++ for GPUs and for the CPU's vector units.",
               "kiln");
  app.set_version_flag("--version", "kiln " KILN_VERSION);
  app.get_formatter()->column_width(32);
  Options all;
  add_dump(app, all);
  add_build(app, all);
  add_run(app, all);
  add_bench(app, all);
  add_lint(app, all);
  add_queries(app, all);
  add_tuning(app, all);
  app.require_subcommand(1)->footer(main_examples);

  if (words.empty()) {
    std::cerr << app.help();
    return bad_command_line;
  }
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
    all.choice.compiler_flags.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  const std::string first = words.empty() ? "" : words.front();
  protect_numbers(words);
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty()) {
      std::cerr << "kiln: unknown command '" << first << "'. Try 'kiln --help'.\n";
    } else {
      std::cerr << "kiln: " << error.what() << ". Try 'kiln "
                << app.get_subcommands().front()->get_name() << " --help'.\n";
    }
    return bad_command_line;
  }
  return 0;
}

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) {
  try {
    return kiln::cli::parse_and_run({argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    std::cerr << "kiln: out of memory.\n";
  } catch (const std::exception& error) {
    std::cerr << "kiln: " << error.what() << '\n';
  } catch (...) {
    std::cerr << "kiln: the source's code threw something that is not a std::exception.\n";
  }
  return kiln::cli::bad_input;
}
