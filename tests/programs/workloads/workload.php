<?php
// PHP's workload, for 8.1 and later. harness/workloads.py describes the protocol.
// Under FPM, each request works once and answers with its own account.
namespace Shop;

class Refused extends \Exception {}

class Cycle {
    public $self;
    function __construct() { $this->self = $this; }
}

// A collection that calls destructors runs a second time.
class Destructed extends Cycle {
    function __destruct() {}
}

$noted = [];

function note($name) {
    global $noted;
    $noted[$name] = ($noted[$name] ?? 0) + 1;
}

function attempt($action) {
    try {
        $action();
    } catch (\Throwable $caught) {
        note("exception|" . get_class($caught));
    }
}

function refuse($depth) {
    $depth == 0 ? throw new Refused() : refuse($depth - 1);
}

function work() {
    for ($i = 0; $i < 100; $i++) attempt(fn() => refuse(4));
    for ($i = 0; $i < 50; $i++) attempt(fn() => intdiv($i, 0));
    [$included, $required] = [__DIR__ . "/included.php", __DIR__ . "/required.php"];
    for ($i = 0; $i < 3; $i++) {
        // A file that was already loaded gives true, and not its own value.
        if ((include $included) === 1) note("class_load|$included");
        if ((require_once $required) === 1) note("class_load|$required");
    }
    @include __DIR__ . "/no_such_file.php";
    for ($i = 0; $i < 100000; $i++) new Cycle();
    for ($i = 0; $i < 50000; $i++) new Destructed();
    gc_collect_cycles();
}

function print_account() {
    global $noted;
    $cache = function_exists("opcache_get_status") ? opcache_get_status(false) : false;
    $figures = $noted + [
        "gc" => gc_status()["runs"],
        "collected" => gc_status()["collected"],
        "cache_hits" => $cache ? $cache["opcache_statistics"]["hits"] : 0,
    ];
    $line = "account";
    foreach ($figures as $name => $value) $line .= "\t$name=$value";
    echo "$line\n";
}

if (PHP_SAPI != "cli") work();
print_account();
while (PHP_SAPI == "cli" && fgets(STDIN)) {
    work();
    print_account();
}
