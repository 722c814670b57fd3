<?php
// For each line "SECONDS ROUNDS PAUSE_MS", runs batches of that many rounds for that long. Prints
// the CPU microseconds of each batch, and then how often each method has been called.
$calls = array_fill(0, 12, 0);

function m0(&$calls) { ++$calls[0]; }
function m1(&$calls) { ++$calls[1]; }
function m2(&$calls) { ++$calls[2]; }
function m3(&$calls) { ++$calls[3]; }
function m4(&$calls) { ++$calls[4]; }
function m5(&$calls) { ++$calls[5]; }
function m6(&$calls) { ++$calls[6]; }
function m7(&$calls) { ++$calls[7]; }
function m8(&$calls) { ++$calls[8]; }
function m9(&$calls) { ++$calls[9]; }
function m10(&$calls) { ++$calls[10]; }
function m11(&$calls) { ++$calls[11]; }

function cpu_microseconds() {
    $use = getrusage();
    return ($use["ru_utime.tv_sec"] + $use["ru_stime.tv_sec"]) * 1000000 + $use["ru_utime.tv_usec"] + $use["ru_stime.tv_usec"];
}

while ($line = fgets(STDIN)) {
    [$seconds, $rounds, $pause] = array_map("floatval", explode(" ", $line));
    $batches = [];
    for ($finish = hrtime(true) + $seconds * 1e9; hrtime(true) < $finish;) {
        $start = cpu_microseconds();
        for ($step = 0; $step < 12 * $rounds; ++$step) {
            $turn = $step % 12;
            m0($calls);
            if ($turn >= 1) m1($calls);
            if ($turn >= 2) m2($calls);
            if ($turn >= 3) m3($calls);
            if ($turn >= 4) m4($calls);
            if ($turn >= 5) m5($calls);
            if ($turn >= 6) m6($calls);
            if ($turn >= 7) m7($calls);
            if ($turn >= 8) m8($calls);
            if ($turn >= 9) m9($calls);
            if ($turn >= 10) m10($calls);
            if ($turn >= 11) m11($calls);
        }
        $batches[] = cpu_microseconds() - $start;
        if ($pause > 0) usleep((int) ($pause * 1000));
    }
    echo implode(" ", $batches), "\n", implode(" ", $calls), "\n";
}
