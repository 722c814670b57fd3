<?php
// A soak's target; worker.c has the protocol.
function step($sum, $number) { return ($sum * 31 + $number) % 1000003; }

echo "ready ", getmypid(), "\n";
while (($line = fgets(STDIN)) !== false) {
    $steps = (int) explode(" ", $line)[1];
    $sum = $caught = 0;
    $before = gc_status()["runs"];
    for ($number = 0; $number < $steps; $number++) {
        $sum = step($sum, $number);
        try {
            if ($sum % 8 == 0) throw new RangeException();
        } catch (RangeException $expected) {
            $caught++;
        }
    }
    $included = (int) @include __DIR__ . "/included.php";  // 0 if it has run out of descriptors
    $cycle = new stdClass();
    $cycle->self = $cycle;
    unset($cycle);
    gc_collect_cycles();
    $runs = gc_status()["runs"] - $before;
    echo "$sum gc=$runs gc_cause=$runs gc_pause=$runs class_load=$included exception=$caught method=$steps\n";
}
