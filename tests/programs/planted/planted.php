<?php
// Obeys the commands of tests/harness/planted.py: one to a line, or at /?VERB-AMOUNT. A request keeps
// nothing, so there `collect` fills the heap itself.
ini_set("memory_limit", "-1");
$kept = new ArrayObject();

function obey(string $verb, int $amount, ArrayObject $kept): void {
    if ($verb == "fill" || $verb == "collect") gc_disable();
    for ($count = 0; $count < $amount * 1000; $count++) {
        $object = new stdClass();
        $object->next = $verb == "serve" ? $object : new stdClass();
        if ($verb == "fill" || $verb == "collect") $kept[] = $object;
        if ($verb == "leak") $kept[] = str_pad("$count", 1000);
    }
    gc_enable();
    // An object that loses one of several references is where a collection starts to look.
    $copy = $kept;
    unset($copy);
    if ($verb == "collect") gc_collect_cycles();
}

if (PHP_SAPI != "cli") {
    [$verb, $amount] = explode("-", $_SERVER["QUERY_STRING"]);
    obey($verb, (int) $amount, $kept);
    exit("done");
}
while ($words = fscanf(STDIN, "%s %d")) {
    obey($words[0], $words[1], $kept);
    echo "done\n";
}
