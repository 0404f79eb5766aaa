"""Runs the cases on a GPU of compute capability 9.0, and stores what they give.

cd tests/executor && python -m differential.record [--into FOLDER] [FAMILY...]
"""

import argparse
import struct
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from cuda.bindings import driver as cuda

from .case import DATA_BYTES, HEADER, RECORDED, save
from .families import FAMILIES


def check(answer):
    status, *values = answer
    if status:
        raise RuntimeError(status.name)
    return values[0] if values else None


def upload(data):
    address = check(cuda.cuMemAlloc(len(data)))
    check(cuda.cuMemcpyHtoD(address, data, len(data)))
    return int(address)


def describe_texels(texture, address):
    bits, channels, kind = texture.get("channel_bits", 32), texture.get("channels", 1), texture.get("kind", "float")
    name = {16: "HALF", 32: "FLOAT"}[bits] if kind == "float" else f"{kind.upper()}_INT{bits}"
    form, row_bytes = getattr(cuda.CUarray_format, f"CU_AD_FORMAT_{name}"), texture["width"] * channels * bits // 8
    resource = cuda.CUDA_RESOURCE_DESC()
    if texture.get("buffer"):
        resource.resType, linear = cuda.CUresourcetype.CU_RESOURCE_TYPE_LINEAR, resource.res.linear
        linear.devPtr, linear.format, linear.numChannels, linear.sizeInBytes = address, form, channels, row_bytes
        return resource
    shape = cuda.CUDA_ARRAY3D_DESCRIPTOR()
    shape.Width, shape.Height, shape.Depth = (texture.get(axis, 0) for axis in ("width", "height", "depth"))
    shape.Format, shape.NumChannels = form, channels
    shape.Flags = cuda.CUDA_ARRAY3D_SURFACE_LDST | cuda.CUDA_ARRAY3D_LAYERED * texture.get("layered", False)
    array, copy = check(cuda.cuArray3DCreate(shape)), cuda.CUDA_MEMCPY3D()
    copy.srcMemoryType, copy.srcDevice = cuda.CUmemorytype.CU_MEMORYTYPE_DEVICE, address
    copy.dstMemoryType, copy.dstArray = cuda.CUmemorytype.CU_MEMORYTYPE_ARRAY, array
    copy.srcPitch = copy.WidthInBytes = row_bytes
    copy.srcHeight = copy.Height = max(shape.Height, 1)
    copy.Depth = max(shape.Depth, 1)
    check(cuda.cuMemcpy3D(copy))
    resource.resType, resource.res.array.hArray = cuda.CUresourcetype.CU_RESOURCE_TYPE_ARRAY, array
    return resource


def describe_sampling(texture):
    how = cuda.CUDA_TEXTURE_DESC()
    modes = texture.get("address_modes", ["clamp"] * 3)
    how.addressMode = [getattr(cuda.CUaddress_mode, f"CU_TR_ADDRESS_MODE_{mode.upper()}") for mode in modes]
    how.filterMode = getattr(
        cuda.CUfilter_mode, f"CU_TR_FILTER_MODE_{'LINEAR' if texture.get('linear_filter') else 'POINT'}"
    )
    how.borderColor = list(texture.get("border", [0.0] * 4))
    how.flags = cuda.CU_TRSF_NORMALIZED_COORDINATES * texture.get("normalized_coordinates", False)
    how.flags |= cuda.CU_TRSF_READ_AS_INTEGER * (not texture.get("normalized_read"))
    return how


def run(case, function):
    output = np.zeros(case.rows * len(case.outputs.split()), np.uint64)
    addresses = [
        upload(each) for each in (case.columns.tobytes(), output.tobytes(), case.data.ljust(DATA_BYTES, b"\0"))
    ]
    handle = 0
    if case.surface:
        handle = check(cuda.cuSurfObjectCreate(describe_texels(case.texture, addresses[2])))
    elif case.texture:
        texels = describe_texels(case.texture, addresses[2])
        handle = check(cuda.cuTexObjectCreate(texels, describe_sampling(case.texture), None))
    values = np.frombuffer(struct.pack("<4Q", *addresses, int(handle)), np.uint64)
    pointers = values.ctypes.data + 8 * np.arange(4, dtype=np.uint64)
    check(cuda.cuLaunchKernel(function, case.rows // case.block, 1, 1, case.block, 1, 1, 0, 0, pointers.ctypes.data, 0))
    check(cuda.cuMemcpyDtoH(output.ctypes.data, addresses[1], output.nbytes))
    return output.tobytes()


def record(family, folder):
    check(cuda.cuInit(0))
    device = check(cuda.cuDeviceGet(0))
    check(cuda.cuCtxSetCurrent(check(cuda.cuDevicePrimaryCtxRetain(device))))
    cases, results = list(FAMILIES[family]()), {}
    ptx = HEADER + "".join(case.kernel(f"case{index}") for index, case in enumerate(cases))
    module = check(cuda.cuModuleLoadData(ptx.encode() + b"\0"))
    for index, case in enumerate(cases):
        try:
            results[case.name] = run(case, check(cuda.cuModuleGetFunction(module, f"case{index}".encode())))
        except RuntimeError as error:
            print(f"{family}: {case.name}: {error}")
    save(folder / f"{family}.xz", results)
    card = check(cuda.cuDeviceGetName(64, device)).partition(b"\0")[0].decode()
    print(f"{family}: {len(results)} of {len(cases)} cases on {card}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--into", type=Path, default=RECORDED)
    arguments = parser.parse_args()
    # A process each, so that a fault in one family leaves the others their contexts.
    with ProcessPoolExecutor(len(arguments.families)) as pool:
        for job in [pool.submit(record, family, arguments.into) for family in arguments.families]:
            job.result()
