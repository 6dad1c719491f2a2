#!/usr/bin/env bash
# Checks and times the CUDA backend on a real GPU. The first step takes under a minute.
#
#   bash bench/gpu.sh build [FOLDER]    where Go is: fills FOLDER (dist/gpu) for linux/$GOARCH (amd64)
#   bash FOLDER/gpu.sh [STEP...]        where the GPU is: runs every step, or only those named
#
# That machine needs no Go, but the driver, compute-sanitizer, and a python3 (3.12 or later) with PyTorch,
# torchvision and onnx. PyTorch's NVRTC and cuBLAS are used. A step that fails does not stop the others.
# Each step's output is printed, and written to $LOGS/STEP.log (./gpu-logs) as it comes, in case the machine is lost.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
steps=(smoke gpt models suite sanitize time compare)

if [[ ${1:-} == build ]]; then
  set -e
  folder=$(realpath -m "${2:-$here/../dist/gpu}")
  mkdir -p "$folder"
  cd "$here/.."
  export CGO_ENABLED=0 GOOS=linux GOARCH=${GOARCH:-amd64}
  go test -c -ldflags=-s -o "$folder/cuda.test" ./backends/cuda
  go build -ldflags=-s -o "$folder/" ./bench ./bench/gpt ./examples/digits ./examples/train
  cp bench/gpu.sh bench/gpt/twin.py bench/peers/{gpu,gpu_models,peer_inductor,peer_torch,workloads}.py "$folder"
  exit
fi

# shards prints the parts of the tests, slowest first: a name, a seed for the random cases, and flags.
shards() {
  local seed dtype
  echo "large 1 -test.run=TestSuite/(LongSum|Huge)"
  echo "backend 1 -test.skip=TestSuite -shapes=$1"
  for seed in $(seq "$2"); do
    echo "graphs-$seed $seed -test.run=TestSuite/DAGs"
    echo "ops-$seed $seed -test.run=TestSuite/Ops"
  done
  echo "cases 1 -test.run=TestSuite -test.skip=TestSuite/(LongSum|Huge|DAGs|Ops|Table)"
  for dtype in {b,}float16 float{32,64} {u,}int{8,16,32,64} bool; do
    echo "$dtype 1 -test.run=TestSuite/Table/^$dtype\$"
  done
}

# run_shard LABEL WRAPPER NAME SEED FLAG...
run_shard() {
  local log=$LOGS/$1-$3.log wrapper
  read -ra wrapper <<<"$2"
  if RAPID_SEED=$4 "${wrapper[@]}" "$here/cuda.test" -test.v -test.timeout=4m "${@:5}" >"$log" 2>&1; then
    echo "ok    $1 $3 ($SECONDS s)"
  else
    echo "FAIL  $1 $3 ($SECONDS s): see $log"
    return 1
  fi
}

# in_parallel LABEL WRAPPER runs the shards that it reads, one on each core.
in_parallel() {
  xargs -P "$(nproc)" -L 1 bash -c 'run_shard "$@"' - "$1" "$2"
}

# step_smoke shows quickly whether anything works: an example, a training run, and a kernel of each strategy.
step_smoke() {
  local status=0
  timeout -k 1 10 "$here/digits" -device cuda || status=1
  timeout -k 1 10 "$here/train" -device cuda -epochs 3 || status=1
  timeout -k 1 35 "$here/cuda.test" -test.v -test.run=TestEachStrategy || status=1
  return $status
}

step_gpt() {
  local size=(-cuda -layers 12 -width 768 -heads 12 -length 1024 -batch 8 -vocab 50304) dtype flags status=0
  for dtype in float32 bfloat16; do
    echo "$dtype"
    flags=("${size[@]}")
    [[ $dtype == float32 ]] || flags+=(-bf16)
    "$here/gpt" "${flags[@]}" -plan >"$LOGS/gpt-$dtype-plan.log" || status=1
    tail -n 1 "$LOGS/gpt-$dtype-plan.log"
    python3 "$here/twin.py" "${flags[@]}" || status=1
    python3 "$here/twin.py" "${flags[@]}" -compile || status=1
  done
  return $status
}

step_models() {
  python3 "$here/gpu_models.py" "$here/bench"
}

step_suite() {
  shards 16 4 | TADPOLE_HUGE=1 in_parallel suite env
}

step_sanitize() {
  # Some tests ask for too much memory on purpose, and the driver's refusal is no finding.
  local sanitizer="compute-sanitizer --error-exitcode=1 --report-api-errors=no --tool" tool job jobs=() status=0
  for tool in racecheck synccheck; do
    echo "strategies 1 -test.run=TestEachStrategy" | in_parallel $tool "$sanitizer $tool" &
    jobs+=($!)
  done
  shards 0 1 | in_parallel memcheck "$sanitizer memcheck" || status=1
  for job in "${jobs[@]}"; do
    wait "$job" || status=1
  done
  return $status
}

step_time() {
  "$here/bench" -device cuda -large -json >"$LOGS/rows.json"
}

step_compare() {
  python3 "$here/gpu.py" "$LOGS/rows.json"
}

libraries=$(python3 -c 'import glob, nvidia; print(*(d for p in nvidia.__path__ for d in glob.glob(p + "/*/lib")), sep=":")')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export here LOGS=${LOGS:-$PWD/gpu-logs} TADPOLE_CUDA_CACHE=$scratch/kernels TORCHINDUCTOR_CACHE_DIR=$scratch/inductor
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries
export PYTHONUNBUFFERED=1
export -f run_shard
mkdir -p "$LOGS"

# Without a GPU the tests would skip, and seem to pass.
"$here/bench" -device cuda -only tiny_graph || exit
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader

(($# == 0)) || steps=("$@")
failed=()
for step in "${steps[@]}"; do
  echo "== $step (at $SECONDS s)"
  "step_$step" 2>&1 | tee "$LOGS/$step.log" || failed+=("$step")
  sync "$LOGS"/*
done
echo "== done (at $SECONDS s); failed: ${failed[*]:-none}"
((${#failed[@]} == 0))
