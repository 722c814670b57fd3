<?php
// Throws and collects in many places, and prints the stack of each as PHP itself has it.
// stacks.py describes the lines.
namespace Shop;

class Planted extends \Exception {}

// PHP gives each call the place from which it was made, and a frame has the place inside it.
function tell($event, $label, $calls, $place) {
    $frames = [];
    foreach ([...$calls, ["function" => "main"]] as $call) {
        $name = (isset($call["class"]) ? "$call[class]::" : "") . $call["function"];
        $frames[] = isset($place["file"]) ? "$name ($place[file]:$place[line])" : $name;
        $place = $call;
    }
    echo json_encode([getmypid(), $event, $label, $frames]), "\n";
}

function here($event, $label = "") {
    $calls = debug_backtrace();
    $place = array_shift($calls);
    tell($event, $label, $calls, $place);
}

function attempt($function) {
    try {
        $function();
    } catch (Planted $caught) {
        tell("exception", Planted::class, $caught->getTrace(), ["file" => $caught->getFile(), "line" => $caught->getLine()]);
    }
}

function descend($depth) {
    if ($depth == 0) throw new Planted();
    descend($depth - 1);
}

class Cart {
    public $itself;
    function add() { array_map(__NAMESPACE__ . '\descend', [1]); }
    static function make() { (new Cart())->add(); }
}

class Slow extends Cart {
    function __destruct() { usleep(30000); }
}

function numbers() {
    yield 1;
    descend(0);
}

function pause() {
    $cycle = new Slow();
    $cycle->itself = $cycle;
    $cycle = null;
    $before = gc_status()["runs"];
    here("gc_pause"); here("gc_cause", "gc_collect_cycles()"); gc_collect_cycles();
    fprintf(STDERR, "forced: %d\nautomatic: %d\n", gc_status()["runs"] - $before, $before);
}

foreach ([0, 0, 0, 5, 200] as $depth) attempt(fn() => descend($depth));
attempt([Cart::class, "make"]);
attempt(function () { foreach (numbers() as $number); });
for ($i = 0; $i < 30000; $i++) {
    $cycle = new Cart();
    $cycle->itself = $cycle;
}
pause();
