#compdef hookline
# Completion for hookline in zsh. From: hookline completion zsh

# _hookline_look_up COMMAND|:commands|:queries: sets `entry`.
_hookline_look_up() {
  case $1 in
  # @TABLE@
  *) entry=() ;;
  esac
}

# _hookline_offer one|list OFFER [WORD...]
_hookline_offer() {
  local form=$1 offer=$2 process name expl
  local -a names earlier suffix
  shift 2
  if [[ $form == list ]]; then
    compset -P '*,' && earlier=(${(s:,:)${IPREFIX##*=}})
    suffix=(-qS ,)
  fi
  case $offer in
  files) _files; return ;;
  folders) _files -/; return ;;
  users) _users; return ;;
  pids)
    for process in /proc/<->(N); do
      { read -r name <$process/comm } 2>/dev/null && names+=("${process:t}:${name//[^[:print:]]/?}")
    done
    _describe -t processes process names $suffix
    return
    ;;
  words) names=("$@") ;;
  events) names=(${(f)"$(${${(Q)typed[1]}/#\~\//$HOME/} __events ${(Q)typed[2,-1]} 2>/dev/null)"}) ;;
  esac
  names=(${names:|earlier})
  _wanted $offer expl ${offer%s} compadd $suffix -a names
}

_hookline() {
  local -a entry typed=("${words[@]}")
  local mark=${words[(i)--]}
  if ((CURRENT == 2)); then
    if [[ $PREFIX == -* ]]; then
      _hookline_look_up :queries
      _arguments : $entry
    else
      _hookline_look_up :commands
      _describe -t commands command entry
    fi
    return
  fi
  _hookline_look_up $words[2]
  if ((mark < CURRENT && ${entry[(I)--\[*]})); then
    shift $mark words
    ((CURRENT -= mark))
    _normal
  else
    shift words
    ((CURRENT -= 1))
    _arguments : $entry
  fi
}

# The file is either loaded from $fpath, or sourced.
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _hookline "$@"
else
  compdef _hookline hookline
fi
