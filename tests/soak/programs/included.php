<?php
// worker.php includes this once in each job.
return 1;
