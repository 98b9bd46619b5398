"""torch's dtype rules. `make generate` writes this file.

Rows and columns are in the order of the dtypes. In a promotion, `a` is the first dtype, and `-` a
pair that torch refuses.
"""

PROMOTIONS = (
    "ab---fghijklm-----stu----",  # bool
    "bb---gghijklm-----stu----",  # uint8
    "--c------jklm-----------y",  # uint16
    "---d-----jklm-----------y",  # uint32
    "----e----jklm-----------y",  # uint64
    "fg---fghijklm-----stu----",  # int8
    "gg---gghijklm-----stu----",  # int16
    "hh---hhhijklm-----stu----",  # int32
    "ii---iiiijklm-----stu----",  # int64
    "jjjjjjjjjjllm-----stu----",  # float16
    "kkkkkkkkklklm-----ttu----",  # bfloat16
    "llllllllllllm-----ttu----",  # float32
    "mmmmmmmmmmmmm-----uuu----",  # float64
    "-------------n-----------",  # float8_e4m3fn
    "--------------o----------",  # float8_e4m3fnuz
    "---------------p---------",  # float8_e5m2
    "----------------q--------",  # float8_e5m2fnuz
    "-----------------r-------",  # float8_e8m0fnu
    "ss---sssssttu-----stu----",  # complex32
    "tt---tttttttu-----ttu----",  # complex64
    "uu---uuuuuuuu-----uuu----",  # complex128
    "---------------------v---",  # qint8
    "----------------------w--",  # quint8
    "-----------------------x-",  # qint32
    "--yyy-------------------y",  # float4_e2m1fn_x2
)
CASTS = (
    "1111111111111111111111111",  # bool
    "0111111111111111111111111",  # uint8
    "0111111111111111111111111",  # uint16
    "0111111111111111111111111",  # uint32
    "0111111111111111111111111",  # uint64
    "0111111111111111111111111",  # int8
    "0111111111111111111111111",  # int16
    "0111111111111111111111111",  # int32
    "0111111111111111111111111",  # int64
    "0000000001111111111111111",  # float16
    "0000000001111111111111111",  # bfloat16
    "0000000001111111111111111",  # float32
    "0000000001111111111111111",  # float64
    "0000000001111111111111111",  # float8_e4m3fn
    "0000000001111111111111111",  # float8_e4m3fnuz
    "0000000001111111111111111",  # float8_e5m2
    "0000000001111111111111111",  # float8_e5m2fnuz
    "0000000001111111111111111",  # float8_e8m0fnu
    "0000000000000000001110000",  # complex32
    "0000000000000000001110000",  # complex64
    "0000000000000000001110000",  # complex128
    "0111111111111111111111111",  # qint8
    "0111111111111111111111111",  # quint8
    "0111111111111111111111111",  # qint32
    "0000000001111111111111111",  # float4_e2m1fn_x2
)
