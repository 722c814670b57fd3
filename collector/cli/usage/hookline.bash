# shellcheck shell=bash
# Completion for hookline in bash, with or without bash-completion. From: hookline completion bash

# _hookline_look_up COMMAND options|operands|OPTION: sets `entry`.
_hookline_look_up() {
  case "$1 $2" in
  # @TABLE@
  *) entry= ;;
  esac
}

# _hookline_offer one|list|joined OFFER [WORD...]: completes `current`.
_hookline_offer() {
  local form=$1 offer=$2 earlier='' name names=()
  shift 2
  if [[ $form == list && $current == *,* ]]; then
    earlier=${current%,*},
    current=${current##*,}
  fi
  case $offer in
  words) names=("$@") ;;
  program) names=(--) ;;
  users) mapfile -t names < <(compgen -u) ;;
  events) mapfile -t names < <("${line[0]/#\~\//$HOME/}" __events "${line[@]:1}" 2>/dev/null) ;;
  pids)
    names=(/proc/[0-9]*)
    names=("${names[@]#/proc/}")
    ;;
  # With no reply, readline completes the name itself, and knows how to quote it.
  files) compopt -o default ;;
  folders) compopt -o dirnames ;;
  esac
  for name in "${names[@]}"; do
    [[ $name != "$current"* || ,$earlier == *,"$name",* ]] || COMPREPLY+=("$earlier$name")
  done
}

# _hookline_program INDEX: completes the command that starts at that word.
_hookline_program() {
  if declare -F _command_offset >/dev/null; then
    _command_offset "$1"
  elif ((COMP_CWORD == $1)) && [[ $current != */* ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$current")
  else
    compopt -o default
  fi
}

_hookline() {
  local current=$2 command='' option entry index line=() takes=()
  COMPREPLY=()
  # Readline makes three words of --lane=on.
  for index in "${!COMP_WORDS[@]}"; do
    [[ ${COMP_WORDS[index]} == = ]] || line+=("${COMP_WORDS[index]}")
  done
  ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}

  _hookline_look_up "$command" operands
  for ((index = 2; index < COMP_CWORD; ++index)); do
    if [[ ${COMP_WORDS[index]} == -- && $entry == *program ]]; then
      _hookline_program $((index + 1))
      return
    fi
  done

  option=${COMP_WORDS[COMP_CWORD - 1]}
  [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $current != = ]] || current=
  entry=
  [[ $option != --* ]] || _hookline_look_up "$command" "$option"
  [[ $entry != joined* || ${COMP_WORDS[COMP_CWORD - 1]} == = || ${COMP_WORDS[COMP_CWORD]} == = ]] || entry=
  if [[ -z $entry ]]; then
    _hookline_look_up "$command" operands
    if [[ $current == -* || $entry == *nothing ]]; then
      [[ $entry == *program ]] && option=-- || option=
      _hookline_look_up "$command" options
      entry="one words $entry $option"
    fi
  fi
  read -ra takes <<<"${entry:-one nothing}"
  _hookline_offer "${takes[@]}"
}

complete -F _hookline hookline
