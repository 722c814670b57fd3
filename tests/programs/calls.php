<?php
// Recurses and throws, and prints its own account of the time. A second argument is a depth to dive to.
$rested = 0;

function down($levels) {
    global $rested;
    $start = hrtime(true);
    usleep(2000);
    $rested += hrtime(true) - $start;
    if ($levels > 1) down($levels - 1);
}

function fail() { throw new RuntimeException(); }
function relay() { fail(); }
function recover() {}
function dive($depth) { if ($depth > 1) dive($depth - 1); }

function attempt() {
    try {
        relay();
    } catch (RuntimeException) {
        recover();
    }
}

function top($attempts) {
    global $rested;
    $start = hrtime(true);
    down(10);
    $around = hrtime(true) - $start;
    for ($i = 0; $i < $attempts; $i++) attempt();
    echo "around down: $around\ndown: $rested\n";
}

if ($argc > 2) dive((int) $argv[2]);
top((int) $argv[1]);
