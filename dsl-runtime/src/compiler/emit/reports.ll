; The first thread of a launch to fail takes the next journal entry and slot. A stream's launches do not
; overlap, so it counts without an atomic. The assembler would put branches round one; see `Emitter::cold_paths`.
define internal ptr @terrane.fault(ptr %reports, i64 %launch, i32 %site, i64 %bytes,
    i32 %bx, i32 %by, i32 %bz, i32 %tx, i32 %ty, i32 %tz) INLINING nounwind {
  %word = getelementptr i8, ptr %reports, i64 FAULTED_LAUNCH
  CLAIM
  br i1 %beaten, label %refuse, label %count
count:
  %count.field = getelementptr i8, ptr %reports, i64 FAULT_COUNT
  %number = load i64, ptr %count.field
  %more = add i64 %number, 1
  store i64 %more, ptr %count.field
  %capacity.field = getelementptr i8, ptr %reports, i64 FAULT_CAPACITY
  %capacity = load i64, ptr %capacity.field
  %is.exported = icmp eq i64 %capacity, 0
  br i1 %is.exported, label %refuse, label %journal
journal:
  %journal.field = getelementptr i8, ptr %reports, i64 JOURNAL
  %entries = load ptr, ptr %journal.field
  %entry = getelementptr inbounds [ENTRY_BYTES x i8], ptr %entries, i64 %number
  store i64 %launch, ptr %entry
  %displaced.field = getelementptr inbounds i8, ptr %entry, i64 ENTRY_DISPLACED
  store i64 %before, ptr %displaced.field
  %has.slot = icmp ult i64 %number, %capacity
  br i1 %has.slot, label %write, label %refuse
write:
  %slots.field = getelementptr i8, ptr %reports, i64 FAULTS
  %slots = load ptr, ptr %slots.field, !nonnull !{}
  %record = getelementptr inbounds [SLOT_BYTES x i8], ptr %slots, i64 %number
  %room = sub i64 SLOT_BYTES, RECORD_BYTES
  %fits = icmp ule i64 %bytes, %room
  %stated = select i1 %fits, i64 %bytes, i64 SLOT_BYTES
  %payload = call ptr @terrane.head(ptr %record, i64 %launch, i32 %site, i64 %stated,
      i32 %bx, i32 %by, i32 %bz, i32 %tx, i32 %ty, i32 %tz)
  %result = select i1 %fits, ptr %payload, ptr null
  ret ptr %result
refuse:
  REFUSAL
}

; A record that is bigger than the whole buffer claims nothing, so that later ones can still fit.
define internal ptr @terrane.print(ptr %reports, i64 %launch, i32 %site, i64 %bytes,
    i32 %bx, i32 %by, i32 %bz, i32 %tx, i32 %ty, i32 %tz) PRINT_INLINING nounwind {
  %capacity.field = getelementptr i8, ptr %reports, i64 PRINT_CAPACITY
  %capacity = load i64, ptr %capacity.field
  %possible = icmp ule i64 %bytes, %capacity
  br i1 %possible, label %claim, label %lost
claim:
  %unpadded = add i64 %bytes, RECORD_BYTES
  %padded = add i64 %unpadded, 7
  %size = and i64 %padded, -8
  %used.field = getelementptr i8, ptr %reports, i64 PRINT_USED
  %start = atomicrmw add ptr %used.field, i64 %size monotonic
  %end = add i64 %start, %size
  %fits = icmp ule i64 %end, %capacity
  br i1 %fits, label %write, label %overflow
write:
  %records.field = getelementptr i8, ptr %reports, i64 PRINTS
  %records = load ptr, ptr %records.field
  %record = getelementptr i8, ptr %records, i64 %start
  %payload = call ptr @terrane.head(ptr %record, i64 %launch, i32 %site, i64 %bytes,
      i32 %bx, i32 %by, i32 %bz, i32 %tx, i32 %ty, i32 %tz)
  ret ptr %payload
overflow:
  %bytes.field = getelementptr i8, ptr %reports, i64 PRINT_BYTES_LOST
  %bytes.lost = atomicrmw add ptr %bytes.field, i64 %size monotonic
  br label %lost
lost:
  %lost.field = getelementptr i8, ptr %reports, i64 PRINTS_LOST
  %records.lost = atomicrmw add ptr %lost.field, i64 1 monotonic
  ret ptr null
}

define internal ptr @terrane.head(ptr %record, i64 %launch, i32 %site, i64 %bytes,
    i32 %bx, i32 %by, i32 %bz, i32 %tx, i32 %ty, i32 %tz) alwaysinline nounwind {
  %launch.field = getelementptr i8, ptr %record, i64 RECORD_LAUNCH
  store i64 %launch, ptr %launch.field
  %site.field = getelementptr i8, ptr %record, i64 RECORD_SITE
  store i32 %site, ptr %site.field
  %bytes.field = getelementptr i8, ptr %record, i64 RECORD_PAYLOAD
  %narrow = trunc i64 %bytes to i32
  store i32 %narrow, ptr %bytes.field
  %bx.field = getelementptr i8, ptr %record, i64 RECORD_BLOCK
  %by.field = getelementptr i32, ptr %bx.field, i64 1
  %bz.field = getelementptr i32, ptr %bx.field, i64 2
  %tx.field = getelementptr i8, ptr %record, i64 RECORD_THREAD
  %ty.field = getelementptr i32, ptr %tx.field, i64 1
  %tz.field = getelementptr i32, ptr %tx.field, i64 2
  store i32 %bx, ptr %bx.field
  store i32 %by, ptr %by.field
  store i32 %bz, ptr %bz.field
  store i32 %tx, ptr %tx.field
  store i32 %ty, ptr %ty.field
  store i32 %tz, ptr %tz.field
  %payload = getelementptr inbounds i8, ptr %record, i64 RECORD_BYTES
  ret ptr %payload
}
