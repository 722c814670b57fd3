<?php
// A soak's target; worker.c has the protocol.
function step($sum, $number) { return ($sum * 31 + $number) % 1000003; }

echo "ready ", getmypid(), "\n";
while (($line = fgets(STDIN)) !== false) {
    $steps = (int) explode(" ", $line)[1];
    $sum = $caught = 0;
    for ($number = 0; $number < $steps; $number++) {
        $sum = step($sum, $number);
        try {
            if ($sum % 8 == 0) throw new RangeException();
        } catch (RangeException $expected) {
            $caught++;
        }
    }
    echo "$sum exception=$caught method=$steps\n";
}
