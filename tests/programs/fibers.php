<?php
// Fibers that take turns: `fibers.php [waits]`. tests/harness/coroutines.py reads the output.
const NAP = 30000;

function say($name, $began) { echo "$name: ", intdiv(hrtime(true) - $began, 1000), "\n"; }
function later() {}

// The same function is open on several fibers at once.
function pause() { Fiber::suspend(); }

function first() { $began = hrtime(true); pause(); later(); say("first at least", $began); }
function second() { $began = hrtime(true); pause(); later(); say("second at least", $began); }
function dropped() { $began = hrtime(true); try { pause(); } finally { say("dropped at least", $began); } }

function started($body) { $made = new Fiber($body); $made->start(); return $made; }

function turns() {
    $began = hrtime(true);
    foreach (["first" => started("first"), "second" => started("second")] as $name => $fiber) {
        usleep(NAP);
        $fiber->resume();
        say("$name at most", $began);
    }
    $before = hrtime(true);
    $fiber = started("dropped");
    usleep(NAP);
    unset($fiber);
    say("dropped at most", $before);
    later();
    say("turns at least", $began);
}

if ($argc > 1) { echo "ready\n"; fgets(STDIN); }
$began = hrtime(true);
turns();
say("turns at most", $began);
