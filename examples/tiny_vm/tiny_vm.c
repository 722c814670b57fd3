/* The smallest runtime that has something to report: classes, calls and a mark-and-sweep heap.
 * It is C11, and links nothing; fast_vm is the same with hookline::runtime, and so the fast lane.
 *
 *   hookline run --methods --classes -- tiny_vm */
#include <hookline/vm.h>
#include <stdio.h>

enum { HEAP_CELLS = 1 << 14, TREE_DEPTH = 8, TREES = 200 };

struct cell {
  struct cell* left;
  struct cell* right; /* of a free cell, the next one */
  bool marked;
};

static struct cell heap[HEAP_CELLS];
static struct cell* free_cells;
static size_t free_count;
static long collections;
static long calls;

static void mark(struct cell* cell) {
  if (cell == NULL || cell->marked) return;
  cell->marked = true;
  mark(cell->left);
  mark(cell->right);
}

static void collect(struct cell* root) {
  HOOKLINE_SCOPE(vm_gc_pause);
  const hookline_token token = HOOKLINE_BEGIN(vm_gc, hookline_str_of("mark and sweep"));
  const size_t free_before = free_count;
  mark(root);
  free_cells = NULL;
  free_count = 0;
  for (struct cell* cell = heap; cell < heap + HEAP_CELLS; ++cell) {
    if (!cell->marked) {
      cell->right = free_cells;
      free_cells = cell;
      ++free_count;
    }
    cell->marked = false;
  }
  ++collections;
  HOOKLINE_END(vm_gc, token,
               hookline_amount_of((int64_t)((free_count - free_before) * sizeof(struct cell))));
}

static struct cell* grow_tree(int depth) {
  HOOKLINE_SCOPE(vm_method, hookline_symbol_of("Tree.grow"));
  ++calls;
  struct cell* cell = free_cells;
  free_cells = cell->right;
  --free_count;
  cell->left = depth > 1 ? grow_tree(depth - 1) : NULL;
  cell->right = depth > 1 ? grow_tree(depth - 1) : NULL;
  return cell;
}

int main(void) {
  HOOKLINE_FIRE(vm_class_load, hookline_str_of("Forest"));
  HOOKLINE_FIRE(vm_class_load, hookline_str_of("Tree"));

  HOOKLINE_SCOPE(vm_method, hookline_symbol_of("Forest.plant"));
  ++calls;
  struct cell* newest = NULL;
  for (int tree = 0; tree < TREES; ++tree) {
    if (free_count < 1U << TREE_DEPTH) collect(newest);
    newest = grow_tree(TREE_DEPTH);
  }
  printf("%ld calls, %ld collections\n", calls, collections);
  return 0;
}
