/* An agent of an ABI that does not exist, and a library without hooks. */
const unsigned hookline_agent_plugin[16] = {99};
