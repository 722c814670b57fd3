// Translates a recipe (recipe_abi.h) into bpftrace statements.
//
// Each word of the workspace is a variable, and the notes are one map. bpftrace has no goto, so the
// jumps must have the shapes that binary/code/recipe.h gives them: a jump over some steps is an
// `if`, a table's search is a tree of `if` and `else`, and a loop is unrolled. A hit that needs
// more rounds than were unrolled is a loss, like one that the recipe itself cannot read.
#pragma once

#include <hookline_bpf/recipe_abi.h>

#include <span>
#include <string>

#include "inspect/script/syntax.h"

namespace hookline::bpftrace {

inline constexpr std::string_view notes_map = "_notes";

struct RecipeSetting {
  RegisterReader read_register;
  std::uint64_t address;  // of the probe, as the file was linked
  Lines on_event;         // these find the recipe's results in $arg0 and so on
  std::string on_loss;    // one statement
};

struct RecipeCode {
  Lines lines;
  bool has_notes = false;
  bool can_lose = false;
};

// The statements end the probe's block. Throws an Error that says why there are none.
RecipeCode translate_recipe(std::span<const hl_step> steps, const RecipeSetting& setting);

// A statement for BEGIN. bpftrace must know the type of a note before one is taken.
std::string declare_notes();

// For a block's own variables. It has given out those of the arguments and of a recipe.
Names variable_names();

}  // namespace hookline::bpftrace
