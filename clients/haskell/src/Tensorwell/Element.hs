{-# LANGUAGE FlexibleInstances #-}
{-# LANGUAGE OverloadedStrings #-}
{-# LANGUAGE RecordWildCards #-}
{-# LANGUAGE ScopedTypeVariables #-}

-- | From a tensor's bytes to Haskell values.
module Tensorwell.Element
  ( Element (elementDType, elementBytes),
    toVector,
    toScalar,
    toRows,
    ofRank,
    toFloats,
    dequantize,
    intRepr,
    narrowFloat,
    native,
  )
where

import Control.Monad (unless)
import Data.Bits (bit, shiftL, shiftR, testBit, (.&.))
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import Data.ByteString.Internal (fromForeignPtr, toForeignPtr)
import Data.Complex (Complex)
import Data.Int (Int16, Int32, Int64, Int8)
import Data.Proxy (Proxy (..))
import Data.Text (Text)
import Data.Vector.Storable (Vector)
import qualified Data.Vector.Storable as Vector
import Data.Word (Word16, Word32, Word64, Word8)
import Foreign.ForeignPtr (plusForeignPtr)
import Foreign.ForeignPtr.Unsafe (unsafeForeignPtrToPtr)
import Foreign.Ptr (alignPtr)
import Foreign.Storable (Storable (..))
import GHC.ByteOrder (ByteOrder (LittleEndian), targetByteOrder)
import Numeric.Half (Half, fromHalf)
import Tensorwell.DType
import Tensorwell.Error (TensorwellError (..), quoted, shown)
import Tensorwell.Header (Entry (..))
import Tensorwell.Request (Quantization (..))
import Tensorwell.Tensor

-- | Haskell types that stand for a dtype, as hasktorch's @Reifies@ instances have them.
class Storable a => Element a where
  -- | @elementDType (Proxy :: Proxy Word8)@ is 'UInt8'.
  elementDType :: proxy a -> DType

  elements :: ByteString -> Vector a
  elements = view

  elementBytes :: Vector a -> ByteString
  elementBytes vector = fromForeignPtr start 0 count
    where
      (start, count) = Vector.unsafeToForeignPtr0 (Vector.unsafeCast vector)

instance Element Bool where
  elementDType _ = Bool

  -- A storable Bool takes four bytes.
  elements = Vector.map (/= (0 :: Word8)) . view
  elementBytes = elementBytes . Vector.map (\flag -> if flag then 1 else 0 :: Word8)

instance Element Word8 where elementDType _ = UInt8

instance Element Word16 where elementDType _ = UInt16

instance Element Word32 where elementDType _ = UInt32

instance Element Word64 where elementDType _ = UInt64

instance Element Int8 where elementDType _ = Int8

instance Element Int16 where elementDType _ = Int16

instance Element Int32 where elementDType _ = Int32

instance Element Int64 where elementDType _ = Int64

instance Element Int where elementDType _ = Int64

instance Element Half where elementDType _ = Half

instance Element Float where elementDType _ = Float

instance Element Double where elementDType _ = Double

instance Element (Complex Half) where elementDType _ = ComplexHalf

instance Element (Complex Float) where elementDType _ = ComplexFloat

instance Element (Complex Double) where elementDType _ = ComplexDouble

-- | Shares the bytes, unless another writer left them misaligned.
view :: forall a. Storable a => ByteString -> Vector a
view bytes = Vector.unsafeFromForeignPtr0 (start aligned) (Bytes.length bytes `div` sizeOf element)
  where
    element = undefined :: a
    start chunk = let (base, offset, _) = toForeignPtr chunk in base `plusForeignPtr` offset
    address = unsafeForeignPtrToPtr (start bytes)
    aligned = if alignPtr address (alignment element) == address then bytes else Bytes.copy bytes

-- | Every element in row-major order, whatever the rank. The element type must be the tensor's
-- own. Except for 'Prelude.Bool', nothing is copied, so the vector keeps its file's bytes alive.
toVector :: forall a. Element a => Tensor -> Either TensorwellError (Vector a)
toVector t
  | tensorDType t == wanted = elements <$> nativeBytes t
  | otherwise = wrongDType t (dtypeName wanted <> advice)
  where
    wanted = elementDType (Proxy :: Proxy a)
    advice
      | isQuantized (tensorDType t) = "; use dequantize or intRepr"
      | isNarrowFloat (tensorDType t) = "; toFloats widens it"
      | otherwise = ""

-- | The one element of a tensor of rank 0.
toScalar :: Element a => Tensor -> Either TensorwellError a
toScalar t = Vector.head <$> (toVector =<< ofRank 0 t)

-- | The rows of a tensor of rank 2.
toRows :: Element a => Tensor -> Either TensorwellError [Vector a]
toRows t = case tensorShape t of
  [rows, width] -> (\flat -> [Vector.slice (row * width) width flat | row <- [0 .. rows - 1]]) <$> toVector t
  _ -> wrongRank 2 t

-- | Insist on a number of dimensions: @toFloats =<< ofRank 1 bias@.
ofRank :: Int -> Tensor -> Either TensorwellError Tensor
ofRank rank t = if length (tensorShape t) == rank then Right t else wrongRank rank t

-- | The exact values of float32, float16, bfloat16 or any narrower float, in row-major order.
-- Each element of 'Float4E2M1FNX2' gives two.
toFloats :: Tensor -> Either TensorwellError (Vector Float)
toFloats t = case (tensorDType t, floatLayout (tensorDType t)) of
  (Float, _) -> toVector t
  (Half, _) -> Vector.map fromHalf <$> toVector t
  (BFloat16, _) -> Vector.unsafeCast . Vector.map topHalf . view <$> nativeBytes t
  (dtype, Just layout)
    | isPacked dtype -> Right (decoded 16 layout (Vector.generate (2 * Vector.length codes) halfByte))
    | byteLength dtype == 1 -> Right (decoded 256 layout codes)
  _ -> wrongDType t "a real float of 32 bits or fewer"
  where
    topHalf :: Word16 -> Word32
    topHalf bits = fromIntegral bits `shiftL` 16
    codes = view (tensorBytes t) :: Vector Word8
    halfByte at = (codes Vector.! (at `shiftR` 1)) `shiftR` (4 * (at .&. 1)) .&. 0xF
    decoded count layout =
      let table = Vector.generate count (narrowFloat layout)
       in Vector.map (\code -> table Vector.! fromIntegral (code :: Word8))

narrowFloat :: FloatLayout -> Int -> Float
narrowFloat FloatLayout {..} code
  | toInteger code == layoutNaN = nan
  | not layoutHasSign = encodeFloat 1 (code - layoutBias)
  | magnitude <= realToFrac layoutMax = signed magnitude
  | layoutHasInfinity && mantissa == 0 = signed (1 / 0)
  | otherwise = nan
  where
    nan = abs (0 / 0)
    signBit = layoutExponentBits + layoutMantissaBits
    signed = if testBit code signBit then negate else id
    mantissa = code .&. (bit layoutMantissaBits - 1)
    power = (code .&. (bit signBit - 1)) `shiftR` layoutMantissaBits
    digits = if power == 0 then mantissa else mantissa + bit layoutMantissaBits
    magnitude = encodeFloat (toInteger digits) (max 1 power - layoutBias - layoutMantissaBits)

-- | The values that a quantised tensor stands for: @(q - zero point) * scale@.
dequantize :: Tensor -> Either TensorwellError (Vector Double)
dequantize t = case tensorQuantization t of
  Nothing -> wrongDType t "quantised"
  Just (Quantization scale zero) -> do
    stored <- intRepr t
    let real q = fromIntegral (q - zero) * scale
    case tensorDType stored of
      Int8 -> Vector.map (\(q :: Int8) -> real (fromIntegral q)) <$> toVector stored
      UInt8 -> Vector.map (\(q :: Word8) -> real (fromIntegral q)) <$> toVector stored
      _ -> Vector.map (\(q :: Int32) -> real (fromIntegral q)) <$> toVector stored

-- | A quantised tensor's stored integers as a plain tensor, like torch's @int_repr@.
intRepr :: Tensor -> Either TensorwellError Tensor
intRepr t@(Tensor entry bytes)
  | isQuantized (tensorDType t) =
    Right (Tensor entry {entryDType = component (tensorDType t), entryQuantization = Nothing} bytes)
  | otherwise = wrongDType t "quantised"

isNarrowFloat :: DType -> Bool
isNarrowFloat dtype = byteLength dtype < 4 && not (null (floatLayout dtype))

nativeBytes :: Tensor -> Either TensorwellError ByteString
nativeBytes = native . tensorBytes

-- | Pass the bytes through, or fail unless this machine is 64-bit and little-endian.
native :: ByteString -> Either TensorwellError ByteString
native bytes = do
  unless (targetByteOrder == LittleEndian && sizeOf (0 :: Int) == 8) $
    Left (WrongDType "typed access needs a 64-bit little-endian machine; use tensorBytes or fromBytes")
  pure bytes

wrongDType :: Tensor -> Text -> Either TensorwellError a
wrongDType t wanted =
  Left (WrongDType ("tensor " <> quoted (tensorName t) <> " is " <> dtypeName (tensorDType t) <> ", not " <> wanted))

wrongRank :: Int -> Tensor -> Either TensorwellError a
wrongRank rank t =
  Left (WrongRank ("tensor " <> quoted (tensorName t) <> " has shape " <> shown (tensorShape t) <> ", not rank " <> shown rank))
